import type { Blocker, DryRun } from '../../protocol/views.ts'
import { counted, shortQueue } from '../../protocol/words.ts'
import { colors, print, safe } from './print.ts'

export function printBlockers(blockers: readonly Blocker[]): void {
  for (const { detail, remedy } of blockers) {
    print(`  ${colors.yellow('*')} ${safe(detail)}`)
    if (remedy) print(colors.dim(`    to lift it: ${safe(remedy)}`))
  }
}

export function printVictims(victims: DryRun['wouldPreempt'] = []): void {
  if (victims.length === 0) return
  print(`It would preempt ${counted(victims.length, 'container')}:`)
  for (const { container, app, queue } of victims) {
    print(safe(`  ${container} of ${app}, in ${shortQueue(queue)}`))
  }
}
