import { safe } from './print.ts'

export interface Progress {
  /** `fraction` is from 0 to 1. */
  update(fraction: number, text: string): void
  stop(): void
}

const BAR_WIDTH = 24

/** A bar that stays below whatever else is printed; undefined unless standard error is a terminal. */
export async function startProgress(): Promise<Progress | undefined> {
  if (!process.stderr.isTTY || process.env.TERM === 'dumb') return undefined
  const { default: createSpinner } = await import('yocto-spinner')
  const spinner = createSpinner({ handleSignals: false }).start()
  process.once('exit', () => spinner.stop())
  return {
    update(fraction, text) {
      const bar = '█'.repeat(Math.floor(fraction * BAR_WIDTH)).padEnd(BAR_WIDTH, '░')
      spinner.text = `${bar} ${safe(text)}`
    },
    stop: () => spinner.stop(),
  }
}
