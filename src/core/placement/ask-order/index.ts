import type { App } from '../../state/app.ts'
import { mustGet } from '../../structures/support.ts'
import type { Entry } from '../line.ts'
import { flexible } from './flexible.ts'
import type { AskOrder } from './strategy.ts'
import { strict } from './strict.ts'
import { weighted } from './weighted.ts'

const STRATEGIES = { flexible, strict, weighted }

export const ASK_ORDERS: ReadonlyMap<
  string,
  AskOrder & { compareEntries(a: Entry, b: Entry): number }
> = new Map(
  Object.entries(STRATEGIES).map(([name, order]) => [
    name,
    { ...order, compareEntries: (a: Entry, b: Entry) => order.compare(a.ask, b.ask) },
  ]),
)

export function askOrderOf(app: App): NonNullable<ReturnType<typeof ASK_ORDERS.get>> {
  return mustGet(ASK_ORDERS, app.askOrder)
}
