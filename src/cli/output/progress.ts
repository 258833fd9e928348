import { safe } from './print.ts'

export interface Progress {
  /** `fraction` is from 0 to 1. */
  update(fraction: number, text: string): void
  stop(): void
}

const BAR_WIDTH = 24

/** A bar that stays below whatever else is printed; undefined unless standard error is a terminal. */
export async function startProgress(): Promise<Progress | undefined> {
  if (!process.stderr.isTTY || process.env.TERM === 'dumb' || 'CI' in process.env) return undefined
  const { default: createSpinner } = await import('yocto-spinner')
  // Unless the command has its own plans for Ctrl-C, the spinner gives the cursor back and exits.
  const spinner = createSpinner({ handleSignals: process.listenerCount('SIGINT') === 0 }).start()
  process.once('exit', () => spinner.stop())
  return {
    update(fraction, text) {
      const bar = '█'.repeat(Math.floor(fraction * BAR_WIDTH)).padEnd(BAR_WIDTH, '░')
      spinner.text = `${bar} ${safe(text)}`
    },
    stop: () => spinner.stop(),
  }
}
