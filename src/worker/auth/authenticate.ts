import { base64urlnopad } from '@scure/base'
import { auth as readBasic } from 'hono/utils/basic-auth'
import type { Env } from '../../objects/env.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import { type Caller, type Prefix, refuseIfExpired, signatureOf } from '../../protocol/tokens.ts'

export const ANONYMOUS: Caller = { role: 'anonymous', tenant: '', user: '' }
const OPERATOR: Caller = { role: 'operator', tenant: '', user: 'operator' }

const SIGNING_KEY_LENGTH = 32
/** Small, since the isolate's memory may be a cluster's too. A miss costs one HMAC. */
const REMEMBERED_TOKENS = 2048

const verified = new Map<string, Caller>()
/** Cloudflare may keep an isolate when only its secrets change, and so outlast a key. */
let verifiedWith: (string | undefined)[] = []
const encoder = new TextEncoder()
const decoder = new TextDecoder()

interface Secrets {
  operatorToken: string
  signingKey: string
}

/** Every route asks this first, so a service without sound secrets refuses everything. */
export function requireSecrets(env: Env): Secrets {
  const { HEDDLE_OPERATOR_TOKEN: operatorToken, HEDDLE_SIGNING_KEY: signingKey } = env
  if (!operatorToken) throw notSetUp('set the secret HEDDLE_OPERATOR_TOKEN')
  if (!signingKey || signingKey.length < SIGNING_KEY_LENGTH) {
    throw notSetUp(`set the secret HEDDLE_SIGNING_KEY to ${SIGNING_KEY_LENGTH} or more characters`)
  }
  if (signingKey === operatorToken) {
    throw notSetUp('HEDDLE_SIGNING_KEY must differ from HEDDLE_OPERATOR_TOKEN')
  }
  return { operatorToken, signingKey }
}

function notSetUp(mend: string): Refusal {
  return new Refusal('unavailable', `the service is not set up: ${mend}`)
}

/** Browsers resend a Basic password unasked, so no route that a form could post to may take one. */
export function tokenIn(request: Request, takesBasic: boolean): string | undefined {
  const bearer = /^Bearer +(\S.*)$/i.exec(request.headers.get('Authorization') ?? '')?.[1]
  return bearer ?? (takesBasic ? readBasic(request)?.password : undefined)
}

/** Checks signature and expiry, without waking any object. */
export function authenticate(token: string | undefined, env: Env): Caller {
  if (!token) throw new Refusal('unauthenticated', 'send a token: "Authorization: Bearer TOKEN"')
  const keys = [env.HEDDLE_SIGNING_KEY, env.HEDDLE_PREVIOUS_SIGNING_KEYS]
  if (keys.some((key, at) => key !== verifiedWith[at])) verified.clear()
  verifiedWith = keys
  const caller = verified.get(token) ?? verify(token, env)
  refuseIfExpired(caller, Date.now())
  return caller
}

function verify(token: string, env: Env): Caller {
  const caller = readSigned<Caller>('heddle', token, env)
  if (caller) {
    if (verified.size >= REMEMBERED_TOKENS) verified.clear()
    verified.set(token, caller)
    return caller
  }
  const { operatorToken, signingKey } = requireSecrets(env)
  // Signatures have one length, so comparing them hides that of the operator's token.
  if (isSame(signatureOf(token, signingKey), signatureOf(operatorToken, signingKey)))
    return OPERATOR
  const detail = 'this service did not issue the token: check the URL, and that the token is whole'
  throw new Refusal('unauthenticated', detail)
}

/** The claims, if the current key or an earlier one signed them. */
export function readSigned<T>(prefix: Prefix, signed: string, env: Env): T | undefined {
  if (signed.length > 2 * LIMITS.tokenLength || !signed.startsWith(`${prefix}_`)) return undefined
  const [text = '', signature = '', ...rest] = signed.split('.')
  const earlierKeys = (env.HEDDLE_PREVIOUS_SIGNING_KEYS ?? '').split(',').map((key) => key.trim())
  const isSigned = [requireSecrets(env).signingKey, ...earlierKeys].some(
    (key) => key.length >= SIGNING_KEY_LENGTH && isSame(signatureOf(text, key), signature),
  )
  if (!isSigned || rest.length > 0) return undefined
  return JSON.parse(decoder.decode(base64urlnopad.decode(text.slice(prefix.length + 1))))
}

function isSame(expected: string, given: string): boolean {
  const [left, right] = [encoder.encode(expected), encoder.encode(given)]
  return left.length === right.length && crypto.subtle.timingSafeEqual(left, right)
}
