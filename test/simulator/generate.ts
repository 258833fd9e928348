import type { Job } from '../../src/protocol/apps.ts'
import type { AskTerms } from '../../src/protocol/asks.ts'
import type { ClusterConfig, QueueConfig } from '../../src/protocol/config.ts'
import type { NodeRegistration } from '../../src/protocol/nodes.ts'
import type { Portion, Resources } from '../../src/protocol/scalars.ts'
import type { Random } from './random.ts'

export const USERS = ['ann', 'bob', 'cy']
export const LAUNCH = { command: ['work'] }
const RACKS = ['r0', 'r1']
const MODELS = ['a', 'b']
const TAGS = ['x', 'y']

/** As it would arrive: without the fields that are undefined. */
function sent<T>(value: T): T {
  return JSON.parse(JSON.stringify(value))
}

export function someNode(random: Random): string {
  return `n${random.below(5)}`
}

export function someQueue(random: Random): string {
  return (
    random.maybe('dynamicQueues', 25, (r) => `home.${r.pick(USERS)}`) ??
    random.pick(['a', 'b', 'c.x', 'c.y'])
  )
}

function guarantee(random: Random, mostPercent: number): Portion {
  const percent = `${random.pick([mostPercent, mostPercent, 25, 10])}%`
  const cpu = random.between(1, 8)
  return random.pick<Portion>([
    percent,
    percent,
    percent,
    { cpu },
    { cpu, memory: cpu * 1024 },
    { gpu: 2 },
    { cpu: percent },
  ])
}

function maximum(random: Random): Portion {
  const cpu = random.between(8, 14)
  return random.pick<Portion>([
    '50%',
    '75%',
    '100%',
    { cpu },
    { memory: 8192, gpu: 2 },
    { cpu: '60%' },
  ])
}

function preemption(random: Random): QueueConfig['preemption'] {
  return {
    mode: random.pick([
      undefined,
      'off',
      'guarantee',
      random.uses('fairPreemption') ? 'fair' : undefined,
    ]),
    observe: random.percent(15) || undefined,
    minRuntime: random.pick([undefined, '4s']),
    grace: random.pick([undefined, '1s']),
    preemptible: random.percent(25) ? false : undefined,
  }
}

function userLimit(random: Random): QueueConfig['userLimit'] {
  return {
    factor: random.pick([undefined, undefined, 0.5, 1, 2]),
    minPercent: random.pick([undefined, 0, 25, 50]),
    max: random.pick<Resources | undefined>([
      undefined,
      undefined,
      { cpu: 6 },
      { memory: 8192, gpu: 2 },
    ]),
    weights: random.maybe('weights', 30, (r) => ({ [r.pick(USERS)]: r.pick([0.5, 2]) })),
  }
}

function queue(random: Random, mostPercent: number, hasPools: boolean): QueueConfig {
  const bounds = (r: Random) => ({
    guarantee: r.maybe('guarantees', 70, (each) => guarantee(each, mostPercent)),
    max: r.maybe('maximums', 35, maximum),
  })
  const pool = random.maybe('pools', 12, (r) => r.pick(['own', 'lent']))
  const pools = random.maybe('pools', 50, (r) => ({ own: bounds(r), lent: bounds(r) }))
  return {
    ...bounds(random),
    ...(hasPools && { pool, pools }),
    weight: random.maybe('weights', 40, (r) => r.pick([0, 0.5, 2, 3])),
    order: random.percent(25) ? 'fifo' : undefined,
    userLimit: random.maybe('userLimits', 45, userLimit),
    preemption: random.maybe('protections', 30, preemption),
    maxMasterPercent: random.maybe('masters', 30, (r) => r.pick([10, 30])),
    maxRunningApps: random.maybe('appLimits', 20, (r) => r.between(1, 2)),
    maxRunningAppsPerUser: random.maybe('appLimits', 15, () => 1),
    maxContainer: random.maybe('appLimits', 8, () => ({ cpu: 4 })),
    maxLifetime: random.maybe('appLimits', 5, () => '40s'),
    state: random.maybe('appLimits', 3, () => 'stopped' as const),
  }
}

/** Mostly valid; the rest exercise refusal. */
export function someConfig(random: Random): ClusterConfig {
  const pools = random.maybe('pools', 85, (r) => ({ own: {}, lent: { shared: r.percent(85) } }))
  const child = (mostPercent: number) => queue(random, mostPercent, pools !== undefined)
  const seconds = (...choices: number[]) => `${random.pick(choices)}s`
  const home = random.maybe('dynamicQueues', 95, (r) => ({
    guarantee: r.maybe('guarantees', 50, () => ({ cpu: 4 })),
    template: queue(r, 50, pools !== undefined),
  }))
  return sent({
    queues: {
      a: child(40),
      b: child(30),
      c: { ...child(30), queues: { x: child(50), y: child(50) } },
      home,
    },
    pools,
    placement: home && [{ name: 'routed', queue: 'home.{user}', override: true }],
    max: random.maybe('maximums', 8, maximum),
    preemption: {
      mode: random.uses('fairPreemption', 85) ? 'fair' : 'guarantee',
      after: seconds(0, 1, 3),
      grace: seconds(0, 2, 5),
    },
    timeouts: {
      node: seconds(15, 40),
      app: seconds(30, 90),
      launch: seconds(10, 60),
      resize: seconds(0, 3, 3, 10),
    },
    reservations: { after: seconds(0, 1, 2), maxNodesPercent: random.pick([10, 50, 100]) },
    locality: random.maybe('locality', 60, (r) => ({
      nodeDelay: `${r.below(3)}s`,
      rackDelay: '2s',
    })),
    halfLife: random.maybe('halfLife', 80, (r) => r.pick(['5s', '1m'])),
    roundTo: random.maybe('rounding', 50, () => ({ memory: 1024 })),
  })
}

export function someRegistration(random: Random): NodeRegistration {
  const cpu = random.pick([4, 4, 8, 8, 6])
  return sent({
    resources: {
      cpu,
      memory: cpu * random.pick([1024, 2048]),
      gpu: random.maybe('gpus', 65, (r) => r.pick([1, 2, 4])),
      disk: random.maybe('customResource', 60, (r) => r.between(1, 4)),
    },
    rack: random.pick(RACKS),
    labels: {
      model: random.maybe('labels', 80, (r) => r.pick(MODELS)),
      pool: random.maybe('pools', 40, (r) => r.pick(['own', 'lent', 'lent'])),
    },
  }) as NodeRegistration
}

export function someSize(random: Random): Resources {
  const cpu = random.pick([0.5, 1, 1, 1, 2, 2, 3, 4, 4, 6, 0])
  const size: Resources = { cpu, memory: random.pick([512, 1024, 1024, 2048, 4096, cpu * 1024]) }
  const gpu = random.maybe('gpus', 35, (r) => r.pick([0.25, 0.3, 0.5, 0.7, 1, 1, 2]))
  if (gpu) size.gpu = gpu
  if (random.uses('customResource', 15)) size.disk = 1
  return size
}

export function someTerms(random: Random): AskTerms {
  const gang = random.uses('gangs', 25) || undefined
  const pool = random.maybe('pools', 20, (r) => r.pick(['own', 'lent']))
  const model = random.maybe('labels', 25, (r) => r.pick<string | string[]>([...MODELS, MODELS]))
  return sent({
    gang,
    sameRack: random.percent(30) ? gang : undefined,
    labels: pool || model ? { pool, model } : undefined,
    locality: random.maybe('locality', 25, (r) => ({
      ...(r.percent(60) ? { nodes: [someNode(r)] } : { racks: [r.pick(RACKS)] }),
      required: r.percent(30),
    })),
    tags: random.maybe('affinity', 50, (r) => [r.pick(TAGS)]),
    affinity: random.maybe('affinity', 25, (r) => [
      {
        tag: r.pick(TAGS),
        scope: r.pick(['node', 'rack']),
        ...r.pick([{ min: 1 }, { max: 0 }, { max: 1 }, { max: 2 }]),
      },
    ]),
    spread: random.uses('spread', 25) || undefined,
    maxRuntime: random.maybe('runtimes', 70, (r) => r.pick(['2s', '5s', '12s', '30s'])),
    lostAfter: random.maybe('deaths', 25, () => '1m'),
    master: random.uses('masters', 15) || undefined,
    signal: random.maybe('signals', 30, () => 'SIGUSR1' as const),
    grace: random.maybe('signals', 20, (r) => r.pick(['0s', '6s'])),
  }) as AskTerms
}

export function someJob(random: Random): Job {
  const terms = someTerms(random)
  const tasks = terms.master ? 1 : random.between(1, terms.gang ? 4 : 8)
  return {
    ...terms,
    ...(!terms.gang && random.percent(30) && { parallel: 2 }),
    launch: LAUNCH,
    resources: someSize(random),
    tasks,
    retries: random.below(3),
  }
}
