import { type ClusterConfig, CONFIG_DEFAULTS, type QueueConfig } from '../../protocol/config.ts'
import type { ResourcesInput } from '../../protocol/scalars.ts'
import { toMs } from '../../protocol/units.ts'

/** The configuration's cluster-wide parts, with defaults filled in and durations read. */
export interface ClusterSettings {
  config: ClusterConfig
  nodeTimeoutMs: number
  appTimeoutMs: number
  launchTimeoutMs: number
  resizeTimeoutMs: number
  reserveAfterMs: number
  reserveNodesPercent: number
  nodeDelayMs: number
  rackDelayMs: number
  halfLifeMs: number
}

export function clusterSettings(config: ClusterConfig): ClusterSettings {
  const { timeouts, reservations, locality } = CONFIG_DEFAULTS
  return {
    config,
    nodeTimeoutMs: toMs(config.timeouts?.node ?? timeouts.node),
    appTimeoutMs: toMs(config.timeouts?.app ?? timeouts.app),
    launchTimeoutMs: toMs(config.timeouts?.launch ?? timeouts.launch),
    resizeTimeoutMs: toMs(config.timeouts?.resize ?? timeouts.resize),
    reserveAfterMs: toMs(config.reservations?.after ?? reservations.after),
    reserveNodesPercent: config.reservations?.maxNodesPercent ?? reservations.maxNodesPercent,
    nodeDelayMs: toMs(config.locality?.nodeDelay ?? locality.nodeDelay),
    rackDelayMs: toMs(config.locality?.rackDelay ?? locality.rackDelay),
    halfLifeMs: toMs(config.halfLife ?? '0s'),
  }
}

/** The settings that a queue inherits unless it has its own. */
export interface QueueSettings {
  order: 'fair' | 'fifo'
  pool: string
  userLimit: QueueConfig['userLimit']
  maxMasterPercent: number | undefined
  maxContainer: ResourcesInput | undefined
  maxLifetimeMs: number
  defaults: NonNullable<QueueConfig['defaults']>
  mode: 'off' | 'guarantee' | 'fair'
  isObserving: boolean
  preemptAfterMs: number
  graceMs: number
  maxGraceMs: number
  minRuntimeMs: number
  isPreemptible: boolean
}

export const DEFAULT_QUEUE_SETTINGS: QueueSettings = {
  order: 'fair',
  pool: '',
  userLimit: undefined,
  maxMasterPercent: undefined,
  maxContainer: undefined,
  maxLifetimeMs: Infinity,
  defaults: {},
  mode: CONFIG_DEFAULTS.preemption.mode,
  isObserving: false,
  preemptAfterMs: toMs(CONFIG_DEFAULTS.preemption.after),
  graceMs: toMs(CONFIG_DEFAULTS.preemption.grace),
  maxGraceMs: toMs(CONFIG_DEFAULTS.preemption.maxGrace),
  minRuntimeMs: toMs(CONFIG_DEFAULTS.preemption.minRuntime),
  isPreemptible: true,
}

export function msOr(duration: string | undefined, otherwiseMs: number): number {
  return duration === undefined ? otherwiseMs : toMs(duration)
}

export function queueSettings(config: QueueConfig, parent: QueueSettings): QueueSettings {
  const { preemption = {}, defaults } = config
  return {
    order: config.order ?? parent.order,
    pool: config.pool ?? parent.pool,
    userLimit: config.userLimit ?? parent.userLimit,
    maxMasterPercent: config.maxMasterPercent ?? parent.maxMasterPercent,
    maxContainer: config.maxContainer ?? parent.maxContainer,
    maxLifetimeMs: msOr(config.maxLifetime, parent.maxLifetimeMs),
    defaults: defaults === undefined ? parent.defaults : { ...parent.defaults, ...defaults },
    mode: preemption.mode ?? parent.mode,
    isObserving: preemption.observe ?? parent.isObserving,
    preemptAfterMs: msOr(preemption.after, parent.preemptAfterMs),
    graceMs: msOr(preemption.grace, parent.graceMs),
    maxGraceMs: msOr(preemption.maxGrace, parent.maxGraceMs),
    minRuntimeMs: msOr(preemption.minRuntime, parent.minRuntimeMs),
    isPreemptible: parent.isPreemptible && preemption.preemptible !== false,
  }
}
