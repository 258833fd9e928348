/** An impossible state stops the command, so that the service recovers from what it stored. */
export function assert(condition: unknown, what: string): asserts condition {
  if (!condition) throw new Error(`Broken invariant: ${what}`)
}

export function mustGet<K, V>(map: { get(key: K): V | undefined }, key: K): V {
  const value = map.get(key)
  if (value === undefined) throw new Error(`Broken invariant: nothing is known as ${key}`)
  return value
}

export function getOrAdd<K, V>(map: Map<K, V>, key: K, make: () => V): V {
  let value = map.get(key)
  if (value === undefined) {
    value = make()
    map.set(key, value)
  }
  return value
}

/** Adds to a count, and forgets the key at zero. */
export function tally<K>(counts: Map<K, number>, key: K, change: number): void {
  const count = (counts.get(key) ?? 0) + change
  if (count === 0) counts.delete(key)
  else counts.set(key, count)
}

/** Reads an object that is used as a map, where `constructor` is a name like any other. */
export function own<V>(record: Record<string, V> | undefined, key: string): V | undefined {
  return record !== undefined && Object.hasOwn(record, key) ? record[key] : undefined
}

export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_key, part: unknown) => {
    if (typeof part !== 'object' || part === null || Array.isArray(part)) return part
    return Object.fromEntries(Object.entries(part).sort(([a], [b]) => compareText(a, b)))
  })
}

/** 52 bits that tell a repeat from a change. Not for secrets: Web Crypto cannot be synchronous. */
export function digest(first: string, rest: readonly string[]): number {
  let low = 0x811c9dc5 | 0
  let high = 0
  for (let index = -1; index < rest.length; index++) {
    const text = index < 0 ? first : (rest[index] as string)
    for (let i = 0; i <= text.length; i++) {
      const code = i < text.length ? text.charCodeAt(i) : -1
      low = Math.imul(low ^ code, 0x01000193)
      high = Math.imul(high + code, 0x5bd1e995) ^ (high >>> 15)
    }
  }
  return (high >>> 12) * 2 ** 32 + (low >>> 0)
}
