/** One setting that differs. It is absent on the side where it is undefined. */
export interface Change {
  path: string
  before: unknown
  after: unknown
}

function isMapping(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** The settings in which two configurations differ. The order of keys is no difference. */
export function changesBetween(before: unknown, after: unknown, path = ''): Change[] {
  if (!isMapping(before) || !isMapping(after)) {
    return JSON.stringify(before) === JSON.stringify(after) ? [] : [{ path, before, after }]
  }
  const old = new Map(Object.entries(before))
  const fresh = new Map(Object.entries(after))
  return [...new Set([...old.keys(), ...fresh.keys()])].flatMap((key) =>
    changesBetween(old.get(key), fresh.get(key), path ? `${path}.${key}` : key),
  )
}

/** `queues.prod.weight: 1 → 2; timeouts: unset → {"node":"5m"}` */
export function describeChanges(changes: Change[]): string {
  const show = (value: unknown): string => JSON.stringify(value) ?? 'unset'
  return changes
    .map(({ path, before, after }) => `${path}: ${show(before)} → ${show(after)}`)
    .join('; ')
}
