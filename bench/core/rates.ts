// Usage: node bench/core/rates.ts fill|backlog|churn|policies|gpus NODES QUEUES APPS ASKS_PER_APP ROUNDS
// Prints the best round's placements a second, as yarn/Core.java does.
import type { AskInput } from '../../src/protocol/asks.ts'
import { containerOf, equalQueues, NODE, NODE_CPUS, shuffled, times } from '../workload.ts'
import { type Master, Rig } from './rig.ts'

const [kind, ...numbers] = process.argv.slice(2)
const [nodes = 0, queues = 0, apps = 0, perApp = 0, rounds = 0] = numbers.map(Number)
const hasPolicies = kind === 'policies'
const RACK_NODES = 40
const GANG_MEMBERS = 10
const GPU_PARTS = [0.1, 0.25, 0.5, 0.05]
/** YARN's rounds last far longer than this, and V8 needs as long as the JVM to compile. */
const LEAST_MS = 4000

/** A quarter of the apps each: a label selector, preferred racks, gangs, and nothing. */
function asksOf(index: number): AskInput[] {
  const ask = { id: 'work', count: perApp, resources: containerOf(index) }
  if (kind === 'gpus')
    return [{ ...ask, resources: { ...ask.resources, gpu: GPU_PARTS[index % 4] ?? 0 } }]
  if (!hasPolicies || index % 4 === 3) return [ask]
  if (index % 4 === 0) return [{ ...ask, labels: { model: ['m0', 'm1'] } }]
  if (index % 4 === 1)
    return [{ ...ask, locality: { racks: [`r${index % (nodes / RACK_NODES)}`] } }]
  return times(perApp / GANG_MEMBERS, (i) => ({
    ...ask,
    id: `g${i}`,
    count: GANG_MEMBERS,
    gang: true,
  }))
}

function describe(index: number): object {
  if (kind === 'gpus') return { resources: { ...NODE, gpu: 8 } }
  if (!hasPolicies) return {}
  return { rack: `r${Math.floor(index / RACK_NODES)}`, labels: { model: `m${index % 3}` } }
}

/** With `isBacklog`, the apps ask before any node joins, so each placement is chosen among them all. */
function fill(isBacklog: boolean): { rig: Rig; masters: Master[]; rate: number } {
  const userLimit = { minPercent: 25, max: { cpu: nodes * NODE_CPUS } }
  const rig = new Rig(equalQueues(queues, hasPolicies ? { userLimit } : {}))
  const masters = times(apps, (i) =>
    rig.submit(`q${i % queues}`, hasPolicies ? `u${i % 7}` : 'user'),
  )
  if (!isBacklog) rig.addNodes(nodes, describe)
  const startMs = performance.now()
  for (const [index, master] of masters.entries()) rig.call(master, { asks: asksOf(index) })
  if (isBacklog) rig.addNodes(nodes, describe)
  if (hasPolicies) rig.advance(10_000)
  rig.collect(masters)
  const rate = (rig.grants * 1000) / (performance.now() - startMs)
  if (rig.grants !== Math.min(apps * perApp, nodes * NODE_CPUS))
    throw new Error('the fill fell short')
  rig.verify()
  return { rig, masters, rate }
}

/** A full cluster with a backlog: one container is released, and another takes its room. */
function churn(): number {
  const { rig, masters } = fill(true)
  const held = shuffled(masters.flatMap((master) => master.held.map((id) => ({ master, id }))))
  const before = rig.grants
  const startMs = performance.now()
  for (const { master, id } of held.slice(0, held.length / 2)) rig.call(master, { release: [id] })
  const rate = ((rig.grants - before) * 1000) / (performance.now() - startMs)
  rig.verify()
  return rate
}

let best = 0
for (let round = 0; round < rounds || performance.now() < LEAST_MS; round++) {
  best = Math.max(best, kind === 'churn' ? churn() : fill(kind === 'backlog').rate)
}
console.log(Math.round(best))
