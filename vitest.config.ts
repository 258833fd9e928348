import { defineConfig } from 'vitest/config'

/** These need more than a clone, such as a browser or a data set. `.ci/run` provides it. */
const EXTRA_SUITES = ['browser', 'tools', 'data', 'failover', 'package']

export default defineConfig({
  test: {
    // Generous, since real servers and processes start slowly on a busy machine.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 50 } },
    // Most tests wait on other processes, so they overlap well even on two cores.
    maxWorkers: 3,
    projects: [
      {
        extends: true,
        test: {
          name: 'main',
          include: ['test/**/*.test.ts'],
          exclude: EXTRA_SUITES.map((name) => `test/${name}/**`),
        },
      },
      ...EXTRA_SUITES.map((name) => ({
        extends: true as const,
        test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: 600_000 },
      })),
    ],
  },
})
