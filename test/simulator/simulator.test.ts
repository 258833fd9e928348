import { expect, test } from 'vitest'
import { describeFailure, planFor, run, soak } from './run.ts'

const EXERCISED = [
  'grant by backfill',
  'grant of part of a GPU',
  'grant on loan',
  'grant with gang',
  'grant with affinity',
  'grant swaps a reservation',
  'grant meets a claim',
  'victim for a guarantee',
  "victim for an app's fair share",
  'blocker userLimit',
  'rolledBack',
  'spared',
  'restart',
  'call late',
  'finished: nodeLost',
  'reconfiguration in mid-preemption',
]

test('random clusters under faults keep every rule, and settle', () => {
  const { failure, counts } = soak(1, 30_000)
  expect(failure && describeFailure(failure.seed)).toBeUndefined()
  expect(EXERCISED.filter((what) => !counts.has(what))).toEqual([])
}, 300_000)

test('a seed gives the same run each time', () => {
  const story = () => {
    const lines = []
    const plan = planFor(2)
    run(
      { ...plan, turns: plan.turns.slice(0, 300) },
      { note() {}, tell: (line) => lines.push(line) },
    )
    return lines
  }
  const first = story()
  expect(first.length).toBeGreaterThan(100)
  expect(story()).toEqual(first)
})
