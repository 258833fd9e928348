import { hmac } from '@noble/hashes/hmac.js'
import { sha256 } from '@noble/hashes/sha2.js'
import { utf8ToBytes } from '@noble/hashes/utils.js'
import { base64urlnopad } from '@scure/base'
import { Refusal } from './problems.ts'
import type { Role } from './tenants.ts'

/** What a token says of its holder. */
export interface Caller {
  /** `app` and `agent` are the tokens of one app and of one node; `node` may register any. */
  role: Role | 'app' | 'agent' | 'operator' | 'anonymous'
  /** The tenant's id; empty for the operator and the anonymous. */
  tenant: string
  user: string
  groups?: string[] | undefined
  /** Numbers the listed token that this one is, or was made with. */
  serial?: number | undefined
  cluster?: string | undefined
  expiresAt?: number | undefined
  subject?: Subject | undefined
}

/** The app or node of an `app` or `agent` token. */
interface Subject {
  id: string
  epoch: number
  /** Tells the cluster from an earlier one of its name, whose ids and epochs it repeats. */
  incarnation: number
}

/** It is signed too, so that neither kind passes for the other. */
export type Prefix = 'heddle' | 'signin'

export function signatureOf(text: string, key: string): string {
  return base64urlnopad.encode(hmac(sha256, utf8ToBytes(key), utf8ToBytes(text)))
}

/** `prefix_claims.signature`. Synchronous, so an object can sign between a decision and its write. */
export function sign(prefix: Prefix, claims: object, key: string): string {
  const text = `${prefix}_${base64urlnopad.encode(utf8ToBytes(JSON.stringify(claims)))}`
  return `${text}.${signatureOf(text, key)}`
}

export function refuseIfExpired({ expiresAt }: Caller, nowMs: number): void {
  if (expiresAt === undefined || nowMs < expiresAt) return
  const when = new Date(expiresAt).toISOString()
  throw new Refusal('tokenExpired', `the token expired at ${when}: ask an admin for a new one`)
}

/** Names a cluster's object, and the object that holds its logs. */
export function objectName(tenant: string, cluster: string): string {
  return `${tenant}/${cluster}`
}

/** The id of the listed token that the caller holds, or that its token was made with. */
export function tokenIdOf({
  tenant,
  serial,
}: Pick<Caller, 'tenant' | 'serial'>): string | undefined {
  return serial === undefined ? undefined : `${tenant.slice(0, 8)}-${serial}`
}
