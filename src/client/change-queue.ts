import type { AllocateRequest } from '../protocol/apps.ts'
import { LIMITS } from '../protocol/limits.ts'

type Lists = Required<Pick<AllocateRequest, 'asks' | 'launch' | 'release' | 'resize' | 'redeem'>>

interface Change {
  list: keyof Lists | 'avoidNodes'
  item: unknown
  /** Two changes to one ask or container go in separate calls, so that they keep their order. */
  subject: string | undefined
}

/** Leaves room for characters that take three bytes. */
const CALL_CHARACTERS = LIMITS.bodyBytes / 4

/** What an app master has yet to say, cut into calls that stay within the service's limits. */
export class ChangeQueue {
  #changes: Change[] = []

  get isEmpty(): boolean {
    return this.#changes.length === 0
  }

  add<List extends keyof Lists>(
    list: List,
    item: NonNullable<Lists[List]>[number],
    subject?: string,
  ): void {
    this.#changes.push({ list, item, subject })
  }

  avoid(nodes: string[]): void {
    this.#changes.push({ list: 'avoidNodes', item: nodes, subject: undefined })
  }

  takeCall(): AllocateRequest {
    const call: Record<string, unknown[]> = {}
    const subjects = new Set<string>()
    let characters = 0
    let taken = 0
    for (const { list, item, subject } of this.#changes) {
      characters += JSON.stringify(item).length
      const isFull = taken === LIMITS.itemsPerCall || characters > CALL_CHARACTERS
      if (taken > 0 && (isFull || (subject !== undefined && subjects.has(subject)))) break
      if (subject !== undefined) subjects.add(subject)
      call[list] ??= []
      if (list === 'avoidNodes') call[list] = item as string[]
      else call[list].push(item)
      taken++
    }
    this.#changes = this.#changes.slice(taken)
    return call
  }
}
