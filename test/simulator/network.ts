import type { Command, CommandType, Reply } from '../../src/core/index.ts'
import type { Refusal } from '../../src/protocol/problems.ts'
import type { Random } from './random.ts'
import type { Service, Watcher } from './service.ts'

const MOST_DELAYED = 8

/** Loses calls and replies, repeats calls, delivers them late, and crashes the service under them. */
export class Network {
  readonly service: Service
  readonly note: Watcher['note']
  readonly #delayed: Command[] = []

  constructor(service: Service, note: Watcher['note']) {
    this.service = service
    this.note = note
  }

  /** Undefined if the caller hears nothing. Without `random`, nothing goes wrong. */
  send<T extends CommandType>(
    command: Command<T> & { type: T },
    random?: Random,
  ): Reply<T> | Refusal | undefined {
    const mishap = random?.maybe('network', 12, (r) =>
      r.pick(['call lost', 'reply lost', 'call repeated', 'call late']),
    )
    if (random?.uses('restarts', 1) && random.percent(15)) {
      this.service.restart(command)
      return undefined
    }
    if (mishap === undefined) return this.service.call(command)
    this.note(mishap)
    if (mishap === 'call repeated' || mishap === 'call late')
      this.#delayed[random.below(MOST_DELAYED)] = command
    if (mishap === 'call lost' || mishap === 'call late') return undefined
    const reply = this.service.call(command)
    return mishap === 'reply lost' ? undefined : reply
  }

  /** A removed node's token stops working. */
  dropCallsOf(node: string): void {
    this.#delayed.forEach((command, slot) => {
      if (command?.type === 'sync' && command.node === node) this.#delayed[slot] = undefined
    })
  }

  /** Its sender has long stopped listening. */
  deliverLate(random: Random): void {
    const slot = random.below(MOST_DELAYED)
    const command = this.#delayed[slot]
    this.#delayed[slot] = undefined
    if (command) this.service.call(command)
  }
}
