import type { HeddleClient } from '../../src/client/index.ts'
import type { AllocateReply } from '../../src/protocol/apps.ts'
import { LIMITS } from '../../src/protocol/limits.ts'
import { Sandbox } from '../../test/support/serve.ts'
import { Victim } from '../durability/victim.ts'
import { Witness, WitnessedApp } from '../durability/witness.ts'
import type { Pod, Trace } from './read.ts'

export interface TraceReport {
  events: number
  seconds: number
  /** Pods that were granted a container, which has finished. */
  ran: number
  /** Pods that were deleted while they still waited. */
  withdrawn: number
  /** Containers that were held when the server was killed. */
  heldAtKill: number | undefined
  faults: string[]
}

/** One app for each queue, and one ask for each pod. The nodes never launch anything. */
class Player {
  readonly witness = new Witness()
  /** By the pod's name. */
  readonly containers = new Map<string, string>()
  readonly withdrawn = new Set<string>()
  readonly #apps = new Map<string, WitnessedApp>()

  async setUp(admin: HeddleClient, { nodes, pods }: Trace): Promise<void> {
    const queues = [...new Set(pods.map(({ queue }) => queue))]
    await admin.putCluster({
      queues: Object.fromEntries(queues.map((queue) => [queue, {}])),
      timeouts: { node: '1d', app: '1d', launch: '1d' },
    })
    for (let start = 0; start < nodes.length; start += LIMITS.nodesPerCall) {
      await admin.registerNodes(nodes.slice(start, start + LIMITS.nodesPerCall))
    }
    for (const queue of queues) {
      const submitted = await admin.submit({ name: queue, queue })
      this.#apps.set(queue, new WitnessedApp(admin, submitted, this.witness))
    }
  }

  async create({ queue, ask }: Pod): Promise<void> {
    this.#hear(await this.#appOf(queue).change({ asks: [ask] }))
  }

  async delete({ queue, ask: { id } }: Pod): Promise<void> {
    const app = this.#appOf(queue)
    if (!this.containers.has(id)) {
      // Another app's release may have got it a grant that it has yet to hear of.
      const reply = this.#hear(await app.change({ asks: [{ id, count: 0 }] }))
      if (reply.asks[0]?.granted === 0) this.withdrawn.add(id)
      else await this.hearAll()
    }
    const container = this.containers.get(id)
    if (container) this.#hear(await app.change({ release: [container] }))
  }

  async hearAll(): Promise<void> {
    for (const app of this.#apps.values()) {
      while (this.#hear(await app.listen()).events.length > 0);
    }
  }

  #appOf(queue: string): WitnessedApp {
    return this.#apps.get(queue) as WitnessedApp
  }

  #hear(reply: AllocateReply): AllocateReply {
    for (const event of reply.events) {
      if (event.type !== 'granted') continue
      if (this.containers.has(event.ask)) this.witness.faults.push(`${event.ask} got two grants`)
      this.containers.set(event.ask, event.container)
    }
    return reply
  }
}

function inEventOrder(pods: Pod[]): { pod: Pod; step: 'create' | 'delete' }[] {
  // The sort is stable, so within one second creations come first.
  return [
    ...pods.map((pod) => ({ pod, step: 'create' as const, at: pod.createdAtSeconds })),
    ...pods.map((pod) => ({ pod, step: 'delete' as const, at: pod.deletedAtSeconds })),
  ].sort((first, second) => first.at - second.at)
}

/** Plays each creation and deletion as one HTTP call to a fresh `heddle serve`, one at a time. */
export async function playTrace(trace: Trace, { kill }: { kill: boolean }): Promise<TraceReport> {
  const sandbox = new Sandbox()
  try {
    const victim = new Victim(sandbox, await sandbox.serve())
    const player = new Player()
    const { witness } = player
    await player.setUp(victim.admin, trace)
    const events = inEventOrder(trace.pods)
    let heldAtKill: number | undefined
    const startedAtMs = performance.now()
    for (const [index, { pod, step }] of events.entries()) {
      const call = player[step](pod)
      if (kill && index === events.length / 2) {
        heldAtKill = witness.grants.size - witness.finishes.size
        await Promise.all([call, victim.killAndRestart()])
        await player.hearAll()
        await witness.audit(victim.admin)
      }
      await call
    }
    const seconds = (performance.now() - startedAtMs) / 1000

    await player.hearAll()
    await witness.audit(victim.admin)
    let ran = 0
    for (const { id } of trace.pods.map(({ ask }) => ask)) {
      const didRun = witness.finishes.get(player.containers.get(id) ?? '')?.reason === 'released'
      if (didRun === player.withdrawn.has(id)) witness.faults.push(`${id} is not accounted for`)
      if (didRun) ran++
    }
    const { live, pending } = (await victim.admin.summary()).containers
    if (live + pending > 0) witness.faults.push(`${live} containers and ${pending} asks are left`)
    const withdrawn = player.withdrawn.size
    return { events: events.length, seconds, ran, withdrawn, heldAtKill, faults: witness.faults }
  } finally {
    await sandbox.close()
  }
}
