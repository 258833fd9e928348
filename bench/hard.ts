// Usage: npm run bench:hard -- [WORDS]
// How the cost of each case that has the words grows in the core; and on a server, "holds" and
// "overflow".
import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { HARD_CASES } from './core/hard-cases.ts'
import type { Cost } from './core/scaling.ts'
import { holds } from './service/holds.ts'
import { overflow } from './service/overflow.ts'
import { printTable } from './table.ts'

const words = process.argv[2]?.toLowerCase() ?? ''

function formatMs(ms: number): string {
  const [amount, unit] = ms < 1e-3 ? [ms * 1e6, 'ns'] : ms < 1 ? [ms * 1e3, 'µs'] : [ms, 'ms']
  return `${Number(amount.toPrecision(3))} ${unit}`
}

/** In a process of its own, so that no case is warmed by another. */
function rowOf(name: string): string[] {
  const output = execFileSync(process.execPath, [
    join(import.meta.dirname, 'core/scaling.ts'),
    name,
  ])
  const [tenth, whole]: [Cost, Cost] = JSON.parse(`${output}`)
  const ratio = `${(whole.eachMs / tenth.eachMs).toFixed(1)}×`
  const longest = whole.longestMs > 0 ? formatMs(whole.longestMs) : ''
  return [name, formatMs(tenth.eachMs), formatMs(whole.eachMs), ratio, longest]
}

const names = Object.keys(HARD_CASES).filter((name) => name.toLowerCase().includes(words))
if (names.length > 0) {
  printTable(
    ['Hard case', 'At a tenth', 'At full size', 'Ratio', 'Longest command'],
    names.map(rowOf),
  )
}
if (['', 'holds'].includes(words)) {
  const rows = (await holds()).map(([what, ...waitsMs]) => [what, ...waitsMs.map(formatMs)])
  printTable(['Beside', 'Longest wait: median', 'Worst'], rows)
}
if (['', 'overflow'].includes(words))
  console.log(`Filled until it refused, 128 MB held ${await overflow()}.`)
