import { z } from 'zod'

/** Every stable error code, with its HTTP status. */
export const PROBLEM_STATUS = {
  malformed: 400,
  unknownQueue: 400,
  invalidConfig: 400,
  unauthenticated: 401,
  tokenExpired: 401,
  tokenRevoked: 401,
  forbidden: 403,
  tenantSuspended: 403,
  userDisabled: 403,
  notFound: 404,
  methodNotAllowed: 405,
  alreadyExists: 409,
  wrongSeq: 409,
  ackTooNew: 409,
  appEnded: 409,
  nodeInUse: 409,
  queueInUse: 409,
  queueStopped: 409,
  queueFull: 409,
  keyReused: 409,
  conflict: 409,
  tooLarge: 413,
  clusterFull: 429,
  quotaExceeded: 429,
  rateLimited: 429,
  internal: 500,
  storageUnreadable: 500,
  unavailable: 503,
} as const

export type ProblemCode = keyof typeof PROBLEM_STATUS

/** An RFC 9457 problem document. */
export const Problem = z
  .looseObject({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    code: z.string(),
    detail: z.string(),
  })
  .meta({ id: 'Problem' })
export type Problem = z.infer<typeof Problem>

/** A call turned down before it changed anything. The message names the field and the mend. */
export class Refusal extends Error {
  readonly code: ProblemCode
  /** Further members of the problem document, such as `nextSeq`. */
  readonly extra: Record<string, string | number>

  constructor(code: ProblemCode, detail: string, extra: Record<string, string | number> = {}) {
    super(detail)
    this.code = code
    this.extra = extra
  }
}

const TITLES: Record<(typeof PROBLEM_STATUS)[ProblemCode], string> = {
  400: 'Bad Request',
  401: 'Unauthorized',
  403: 'Forbidden',
  404: 'Not Found',
  405: 'Method Not Allowed',
  409: 'Conflict',
  413: 'Content Too Large',
  429: 'Too Many Requests',
  500: 'Internal Server Error',
  503: 'Service Unavailable',
}

export function problemOf({ code, message, extra }: Refusal): Problem {
  const status = PROBLEM_STATUS[code]
  return { type: 'about:blank', title: TITLES[status], status, code, detail: message, ...extra }
}

/** Names each faulty field: `asks[0].count: must be at least 0`. */
export function describeIssues(error: z.ZodError): string {
  return error.issues
    .slice(0, 5)
    .map((issue) => [z.core.toDotPath(issue.path), faultOf(issue)].filter(Boolean).join(': '))
    .join('; ')
}

const UNITS: Record<string, string> = { string: 'character', array: 'item' }

/** Zod's message, but in plain words for a bound, unless the schema gave its own. */
function faultOf(issue: z.core.$ZodIssue): string {
  const isBig = issue.code === 'too_big'
  if (!(isBig || issue.code === 'too_small') || !issue.message.startsWith('Too '))
    return issue.message
  const bound = isBig ? issue.maximum : issue.minimum
  const [within, short] = isBig ? ['at most', 'less than'] : ['at least', 'more than']
  const amount = `${issue.inclusive ? within : short} ${bound}`
  const unit = UNITS[issue.origin]
  return unit ? `must have ${amount} ${unit}${bound === 1 ? '' : 's'}` : `must be ${amount}`
}
