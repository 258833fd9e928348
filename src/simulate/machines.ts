import { LIMITS } from '../protocol/limits.ts'
import { NodeRegistration } from '../protocol/nodes.ts'
import { describeIssues } from '../protocol/problems.ts'
import type { Resources } from '../protocol/scalars.ts'
import { scaleOf, toAmount } from '../protocol/units.ts'
import { addResources, type Machine, type Task } from './workload.ts'

/** The name of the machines that a workload comes with. */
export const CURRENT = 'current'
const LABEL_PREFIX = 'label.'
const EXAMPLE = '16:cpu=32,memory=256G,gpu=4'

function parseGroup(group: string): Machine[] {
  const fault = (cause: string): Error => new Error(`--machines ${group}: ${cause}`)
  const [, count, settings] = /^(\d+)\s*:(\s*[^=,]+=[^=,]+(?:,[^=,]+=[^=,]+)*)$/.exec(group) ?? []
  if (settings === undefined || Number(count) === 0) {
    throw fault(`write a count and what each has, as ${EXAMPLE}, or "${CURRENT}"`)
  }
  if (Number(count) > LIMITS.simulatedMachines) {
    throw fault(`the limit is ${LIMITS.simulatedMachines} machines`)
  }
  const pairs = settings.split(',').map((pair) => pair.split('=').map((part) => part.trim()))
  const labelled = pairs.filter(([name]) => name?.startsWith(LABEL_PREFIX))
  const { data, error } = NodeRegistration.safeParse({
    resources: Object.fromEntries(pairs.filter((pair) => !labelled.includes(pair))),
    labels: Object.fromEntries(
      labelled.map(([name, value]) => [name?.slice(LABEL_PREFIX.length), value]),
    ),
  })
  if (error) throw fault(`${describeIssues(error)}; write it as ${EXAMPLE}`)
  const amounts = Object.entries(data.resources).map(([name, quantity]) => [
    name,
    toAmount(name, quantity) / scaleOf(name),
  ])
  return Array(Number(count)).fill({ resources: Object.fromEntries(amounts), labels: data.labels })
}

/** Groups joined by `+`, such as `current+4:cpu=64,gpu=8,label.model=H100`. */
export function parseMachines(text: string, current: Machine[]): Machine[] {
  const groups = text.split('+').map((group) => group.trim())
  return groups.flatMap((group) => (group === CURRENT ? current : parseGroup(group)))
}

export function capacityOf(machines: Machine[]): Resources {
  const total: Resources = {}
  for (const { resources } of machines) addResources(total, resources, 1)
  return total
}

/** Gives each task the containers that it would ask these machines for. */
export function sizerFor(
  machines: Machine[],
): (task: Task) => { resources: Resources; count: number } {
  const hasMemory = machines.some(({ resources }) => resources.memory)
  const byCpus = machines.toSorted((a, b) => (a.resources.cpu ?? 0) - (b.resources.cpu ?? 0))
  const typical = byCpus[byCpus.length >> 1]?.resources ?? {}
  return ({ resources, members, isDivisible }) => {
    // A log's memory says nothing on machines whose own is not known.
    const { memory = 0, ...others } = resources
    if (!isDivisible) {
      return { resources: hasMemory || !others.cpu ? resources : others, count: members }
    }
    // Equal parts, each as large as a machine of the middle size can hold.
    const byMemory = hasMemory && memory > 0 ? (typical.memory ?? 0) / memory : Infinity
    const most = Math.max(1, Math.floor(Math.min(typical.cpu ?? 0, byMemory)))
    let count = Math.ceil(members / most)
    while (members % count > 0 && count <= LIMITS.gangMembers) count++
    const cpu = members / count
    return { resources: hasMemory ? { cpu, memory: memory * cpu } : { cpu }, count }
  }
}
