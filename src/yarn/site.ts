import type { ClusterConfig } from '../protocol/config.ts'
import type { ResourcesInput } from '../protocol/scalars.ts'
import { amounts, toResource, toResources } from './quantities.ts'
import type { Settings } from './settings.ts'
import { compact, toDuration } from './values.ts'

export type Scheduler = 'capacity' | 'fair'

/** What yarn-site.xml says, whichever the scheduler. */
export interface Site {
  cluster: Pick<ClusterConfig, 'timeouts' | 'roundTo'>
  maxContainer: ResourcesInput | undefined
}

const TIMEOUTS = {
  node: 'yarn.nm.liveness-monitor.expiry-interval-ms',
  app: 'yarn.am.liveness-monitor.expiry-interval-ms',
  launch: 'yarn.resourcemanager.rm.container-allocation.expiry-interval-ms',
  resize: 'yarn.resourcemanager.rm.container-allocation.expiry-interval-ms',
}

const DEFAULT_SIZES = {
  minimum: { memory: 1024, cpu: 1 },
  increment: { memory: 1024, cpu: 1 },
  maximum: { memory: 8192, cpu: 4 },
}

function readSize(
  settings: Settings,
  bound: keyof typeof DEFAULT_SIZES,
  hasSiteFile: boolean,
): ResourcesInput | undefined {
  // Nearly every cluster changes these, so the defaults are assumed only when its file was seen.
  const defaults = hasSiteFile ? DEFAULT_SIZES[bound] : undefined
  const size = new Map([
    ['memory', settings.number(`yarn.scheduler.${bound}-allocation-mb`) ?? defaults?.memory],
    ['cpu', settings.number(`yarn.scheduler.${bound}-allocation-vcores`) ?? defaults?.cpu],
  ])
  for (const key of settings.keys()) {
    const [, name, kind] = /^yarn\.resource-types\.(.+)\.(\w+)-allocation$/.exec(key) ?? []
    if (name && kind === bound) size.set(toResource(name), settings.number(key))
  }
  const positive = [...size].filter(([, value = 0]) => value > 0)
  return compact(toResources(amounts(Object.fromEntries(positive))))
}

export function readSite(settings: Settings, scheduler: Scheduler, hasSiteFile: boolean): Site {
  const { notes } = settings
  const chosen = settings.take('yarn.resourcemanager.scheduler.class')
  if (chosen?.value.toLowerCase().includes(`${scheduler}scheduler`)) {
    notes.add(chosen, 'unneeded', 'Heddle has one scheduler')
  } else if (chosen) {
    const reason = `it names another scheduler, so YARN was not using this ${scheduler} scheduler file`
    notes.add(chosen, 'unsupported', reason)
  }
  const timeouts = Object.entries(TIMEOUTS).map(([name, key]) => {
    const spanMs = settings.number(key)
    return [name, spanMs === undefined ? undefined : toDuration(spanMs)]
  })
  const step = scheduler === 'fair' ? 'increment' : 'minimum'
  return {
    cluster: {
      timeouts: compact(Object.fromEntries(timeouts)),
      roundTo: readSize(settings, step, hasSiteFile),
    },
    maxContainer: readSize(settings, 'maximum', hasSiteFile),
  }
}
