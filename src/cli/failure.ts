import { getSystemErrorMap } from 'node:util'
import { HeddleError } from '../client/errors.ts'
import { safe } from './output/print.ts'

const NEW_TOKEN = 'Give a token with "heddle login", or in HEDDLE_TOKEN'

/** What to do at the command line, where the service's own words cannot say. */
const NEXT_STEPS = new Map([
  ['unreachable', 'Start the service with "heddle serve", or check that address'],
  ['unexpectedReply', 'Check HEDDLE_URL, or run "heddle login URL"'],
  ['unauthenticated', NEW_TOKEN],
  ['tokenExpired', NEW_TOKEN],
  ['tokenRevoked', NEW_TOKEN],
  ['unknownQueue', '"heddle queues" lists the queues'],
])

/** What a command threw, as its cause and what to do next. */
export function describeFailure(error: unknown): string {
  if (!(error instanceof Error)) return String(error)
  if (error instanceof HeddleError) {
    const nextStep = NEXT_STEPS.get(error.code)
    return safe(nextStep ? `${error.message.replace(/\.$/, '')}. ${nextStep}.` : error.message)
  }
  const { path, errno = 0 } = error as NodeJS.ErrnoException
  const [, cause] = (errno < 0 && getSystemErrorMap().get(errno)) || []
  return path && cause ? safe(`${path}: ${cause}`) : error.message
}

/** The argument parser's complaint, as one line. */
export function describeMisuse(text: string): string {
  const complaint = safe(
    text
      .replace(/^error: /, '')
      .trim()
      .replaceAll('\n', ' '),
  )
  return /[.)]$/.test(complaint) ? complaint : `${complaint}. Add --help to see its usage.`
}
