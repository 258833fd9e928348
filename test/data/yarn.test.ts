import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, expect, test } from 'vitest'
import { type Comparison, compareWithYarn } from '../../bench/yarn/oracle/compare.ts'
import { imported, SAMPLES } from '../yarn/support.ts'

const DATA = join(import.meta.dirname, '../../../shared/data')
const FILES = new Map([
  ...['capacity', 'fair'].flatMap((kind) =>
    readdirSync(join(DATA, kind)).map(
      (name) => [`${kind}/${name}`, join(DATA, kind, name)] as const,
    ),
  ),
  // No public file has these notations.
  ...['absolute.txt', 'mixed.txt', 'weights.txt'].map(
    (name) => [name, join(SAMPLES, name)] as const,
  ),
])

const REFUSED_BY_BOTH: Record<string, RegExp> = {
  'capacity/core-label-fragment.xml': /line 30: .*root.queues is not set/,
  'capacity/malformed-unclosed.xml': /line 77: .*unclosed tag: configuration/,
  'fair/malformed-mr1-pools.xml': /line 12: .*malformed comment/,
  'fair/pools-nonsense-values.xml': /line 84: <queueMaxAppsDefault> is "qqq"/,
}

const ROOT = 'yarn.scheduler.capacity.root'
const PARENT_POLICY = { [`${ROOT}.Applications.ordering-policy`]: 'utilization' }

/** Each is compared once YARN has been given these settings instead. */
const REFUSED_BY_YARN: Record<string, Record<string, string> | undefined> = {
  'capacity/ambari-nested-acls.txt': PARENT_POLICY,
  'capacity/nested-acls.xml': PARENT_POLICY,
  'capacity/fair-ordering.xml': { [`${ROOT}.ordering-policy`]: 'utilization' },
  'capacity/doc-weights-auto-absolute.xml': undefined,
  'capacity/hdp22-negative-label.xml': undefined,
  'fair/cloudera-percent.xml': undefined,
}

const AGREEMENT = { bounds: [] as string[], gap: 1, misplaced: [] as string[], isStricter: false }
const USER_ROOT = ['root to no queue: YARN refuses, Heddle root.default']
const IN_RESERVABLE = ['alice', 'bob', 'joe', 'john', 'of-hadoop_users', 'u3-0'].map(
  (user) =>
    `${user} to root.admins.alice: YARN root.admins.alice.alice-default, Heddle root.admins.alice`,
)

/** docs/from-yarn.md explains each. */
const DIFFERENCES: Record<string, Partial<typeof AGREEMENT>> = {
  'capacity/acls-in-yarn-site.xml': { gap: 2 },
  'capacity/emr-mappings-labels.txt': { gap: 2 },
  'capacity/rest-578-queues.json': { gap: 2 },
  'capacity/rest-labels-deep.json': { gap: 2 },
  'capacity/sls-sample.xml': { gap: 2 },
  'capacity/user-limits-zh.xml': { gap: 2, isStricter: true },
  'fair/hadoop-conversion.xml': {
    bounds: ['root.users guarantee'],
    gap: 311,
    misplaced: IN_RESERVABLE,
  },
  'fair/impala-pools.xml': { isStricter: true },
  'fair/production-27-queues.xml': {
    gap: 49,
    bounds: ['production', 'production.biz', 'report', 'report.biz'].map(
      (path) => `root.${path} guarantee`,
    ),
  },
  'fair/trailing-spaces.xml': { misplaced: USER_ROOT, isStricter: true },
  'fair/zero-default.xml': { misplaced: USER_ROOT, isStricter: true },
  'mixed.txt': { gap: 37 },
}

let results: Comparison[]
beforeAll(() => {
  const subjects = [...FILES].flatMap(([name, path]) => {
    const overrides = REFUSED_BY_YARN[name]
    return overrides ? [{ path }, { path, overrides }] : [{ path }]
  })
  results = compareWithYarn(subjects)
}, 960_000)

test.each([...FILES])('%s means to Heddle what it means to YARN', (name, path) => {
  const [asWritten, mended] = results.filter((result) => result.path === path)
  const cause = REFUSED_BY_BOTH[name]
  expect(asWritten?.yarnRefusal !== undefined).toBe(cause !== undefined || name in REFUSED_BY_YARN)
  if (cause) return expect(asWritten?.heddleRefusal).toMatch(cause)
  imported({ name, text: readFileSync(path, 'utf8') })
  if (name in REFUSED_BY_YARN && !mended) return
  const result = (mended ?? asWritten)!
  expect(result.compared.submissions).toBeGreaterThan(0)
  const found = {
    bounds: [...new Set(result.bounds.map((line) => line.replace(/ \w+:.*/, '')))],
    gap: Math.max(1, result.largestGap),
    misplaced: result.misplaced,
    isStricter: result.narrowed.length > 0,
  }
  const details = [...result.bounds, ...result.allocations, ...result.narrowed]
    .slice(0, 40)
    .join('\n')
  expect(found, details).toEqual({ ...AGREEMENT, ...DIFFERENCES[name] })
})
