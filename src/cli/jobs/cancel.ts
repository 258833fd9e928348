import { constants } from 'node:os'
import type { HeddleClient } from '../../client/client.ts'
import { isRefusal } from '../../client/errors.ts'
import { describeFailure } from '../failure.ts'
import { note, printError } from '../output/print.ts'

type Cause = 'SIGINT' | 'SIGTERM' | 'SIGPIPE'

/**
 * Kills a job on Ctrl-C or SIGTERM, or when nothing reads its output any more, as would happen to
 * a local process. A closed terminal (SIGHUP) leaves it running. Gives a function that tells the
 * exit code of the cancellation, if there was one.
 */
export function cancelOnSignals(
  client: HeddleClient,
  submitted: Promise<{ id: string }>,
): () => number | undefined {
  let exitCode: number | undefined
  let id: string | undefined
  let isKilled = false

  const cancel = async (cause: Cause): Promise<void> => {
    if (exitCode !== undefined) {
      if (cause === 'SIGPIPE') return
      if (!isKilled) printError(`the job may still run: stop it with "heddle kill ${id ?? 'APP'}"`)
      process.exit(exitCode)
    }
    exitCode = 128 + constants.signals[cause]
    try {
      id = (await submitted).id
      note(`cancelling ${id}`)
      await client.killApp(id)
    } catch (error) {
      if (id === undefined) return
      if (!isRefusal(error, 'appEnded')) {
        printError(
          `${id} was not cancelled, so run "heddle kill ${id}" later: ${describeFailure(error)}`,
        )
        process.exit(exitCode)
      }
    }
    isKilled = true
  }

  process.on('SIGINT', cancel).on('SIGTERM', cancel)
  for (const stream of [process.stdout, process.stderr]) {
    stream.removeAllListeners('error').on('error', () => cancel('SIGPIPE'))
  }
  return () => exitCode
}
