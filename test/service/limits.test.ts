import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { LIMITS } from '../../src/protocol/limits.ts'

const UNITS = {
  KiB: 2 ** 10,
  MiB: 2 ** 20,
  GiB: 2 ** 30,
  second: 1000,
  minute: 60_000,
  hour: 3_600_000,
  day: 86_400_000,
}

function readValue(text: string, name: string) {
  const [amount, unit] = text.replaceAll(',', '').split(' ')
  const [base, power = 1] = amount.split('^').map(Number)
  return base ** power * (unit && !name.endsWith('Days') ? UNITS[unit.replace(/s$/, '')] : 1)
}

test('docs/limits.md gives every limit, with its value', () => {
  const page = readFileSync(new URL('../../docs/limits.md', import.meta.url), 'utf8')
  const rows = [...page.matchAll(/\| ([^|]+?) +\| `(\w+)` +\|/g)]
  expect(Object.fromEntries(rows.map(([, value, name]) => [name, readValue(value, name)]))).toEqual(
    LIMITS,
  )
})
