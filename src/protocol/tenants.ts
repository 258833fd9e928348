import { z } from 'zod'
import { LIMITS } from './limits.ts'
import { Counter, Duration, Id, NAME_PATTERN, NAME_RULE, Time } from './scalars.ts'

/** Of a tenant or a cluster. */
export const Name = z.string().regex(NAME_PATTERN, NAME_RULE)
const Groups = z.array(Id).max(LIMITS.groupsPerUser)

export const LocationHint = z.enum([
  'wnam',
  'enam',
  'sam',
  'weur',
  'eeur',
  'apac',
  'apac-ne',
  'apac-se',
  'oc',
  'afr',
  'me',
])
export type LocationHint = z.infer<typeof LocationHint>

/** An omitted quota sets no limit. */
export const Quotas = z
  .strictObject({
    clusters: Counter.optional(),
    /** These four are totals over the tenant's clusters. */
    nodes: Counter.optional(),
    /** Those that have not ended. */
    apps: Counter.optional(),
    /** Containers asked for and not yet granted. */
    pendingAsks: Counter.optional(),
    /** Logs, uploads and outputs. */
    logBytes: Counter.optional(),
    /** Shortens the time for which they are kept. */
    logSeconds: z
      .int()
      .min(1)
      .max(LIMITS.logKeepMs / 1000)
      .optional(),
    /** At each cluster. */
    requestsPerSecond: z.int().min(1).optional(),
  })
  .meta({ id: 'Quotas' })
export type Quotas = z.infer<typeof Quotas>

/** `POST /v1/tenants` → 201 `TenantCredential`. `user` holds the admin token; default `admin`. */
export const TenantRequest = z.strictObject({
  name: Name,
  user: Id.optional(),
  quotas: Quotas.optional(),
})
export type TenantRequest = z.infer<typeof TenantRequest>

export const TenantCredential = z.object({ name: z.string(), token: z.string() })
export type TenantCredential = z.infer<typeof TenantCredential>

/** `GET /v1/tenants` (a list) and `GET /v1/tenants/{tenant}`; `DELETE` there → 204. */
export const TenantView = z
  .object({
    name: z.string(),
    /** Never reused. The service's log names a tenant by it. */
    id: z.string(),
    /** `deleting` shows only if a deletion was cut short; it goes on by itself. */
    state: z.enum(['active', 'suspended', 'deleting']),
    quotas: Quotas,
    clusters: z.int(),
    createdAt: Time,
  })
  .meta({ id: 'Tenant' })
export type TenantView = z.infer<typeof TenantView>

/** `PATCH /v1/tenants/{tenant}` → `TenantView`. `quotas` replaces them all. */
export const TenantChange = z.strictObject({
  suspended: z.boolean().optional(),
  quotas: Quotas.optional(),
})
export type TenantChange = z.infer<typeof TenantChange>

/** `POST /v1/tenants/{tenant}/admin-token` → 201 `TokenCredential`. */
export const AdminTokenRequest = z.strictObject({
  /** Default `admin`. The user is enabled, if they were not. */
  user: Id.optional(),
  /** Revokes the tenant's other admin tokens, and so the app and node tokens made with them. */
  revokeOthers: z.boolean().optional(),
})
export type AdminTokenRequest = z.infer<typeof AdminTokenRequest>

export const Role = z.enum(['admin', 'user', 'node', 'viewer'])
export type Role = z.infer<typeof Role>

/** `POST /v1/tokens` → 201 `TokenCredential`. */
export const TokenRequest = z.strictObject({
  role: Role,
  /** Confines the token to this cluster. */
  cluster: Name.optional(),
  /** Default `admin` for an admin token, and otherwise the token's id. */
  user: Id.optional(),
  groups: Groups.optional(),
  expiresIn: Duration.optional(),
})
export type TokenRequest = z.infer<typeof TokenRequest>

/** Also the reply of `POST /v1/tokens/renew`: the caller's token, signed with the current key. */
export const TokenCredential = z.object({ id: z.string(), token: z.string() })
export type TokenCredential = z.infer<typeof TokenCredential>

/** `GET /v1/tokens` (a list). `DELETE /v1/tokens/{id}` → 204. */
export const TokenView = z
  .object({
    id: z.string(),
    role: Role,
    cluster: z.string().optional(),
    user: z.string(),
    groups: z.array(z.string()),
    createdAt: Time,
    expiresAt: Time.optional(),
  })
  .meta({ id: 'Token' })
export type TokenView = z.infer<typeof TokenView>

/** `PATCH /v1/users/{user}` → `UserView`. */
export const UserChange = z.strictObject({
  disabled: z.boolean().optional(),
  /** Overrides the groups in all of the user's tokens; null gives the say back to them. */
  groups: Groups.nullable().optional(),
})
export type UserChange = z.infer<typeof UserChange>

/** `GET /v1/users` (a list): all who hold a token, are disabled or were given groups. */
export const UserView = z
  .object({
    name: z.string(),
    disabled: z.boolean(),
    groups: z.array(z.string()),
    tokens: z.int(),
  })
  .meta({ id: 'User' })
export type UserView = z.infer<typeof UserView>

/** `GET /v1/whoami`. The operator has only a `role`. */
export const Identity = z
  .object({
    role: z.enum([...Role.options, 'operator']),
    tenant: z.string().optional(),
    tokenId: z.string().optional(),
    user: z.string().optional(),
    groups: z.array(z.string()).optional(),
    cluster: z.string().optional(),
    expiresAt: Time.optional(),
    quotas: Quotas.optional(),
  })
  .meta({ id: 'Identity' })
export type Identity = z.infer<typeof Identity>

/** `GET /v1/clusters` (a list). `DELETE /v1/clusters/{cluster}` → 204. */
export const ClusterEntry = z
  .object({ name: z.string(), createdAt: Time, locationHint: LocationHint.optional() })
  .meta({ id: 'ClusterEntry' })
export type ClusterEntry = z.infer<typeof ClusterEntry>

/** `POST /v1/sign-in-codes` → 201. It works once, within a minute. */
export const SignInCode = z.object({ code: z.string(), expiresAt: Time })
export type SignInCode = z.infer<typeof SignInCode>

/** `POST /v1/sign-ins`, with no token → 201 `SignIn`. */
export const SignInRequest = z.strictObject({ code: z.string().max(LIMITS.tokenLength) })
export type SignInRequest = z.infer<typeof SignInRequest>

/** A token with the rights of the one that made the code, and revoked with it. */
export const SignIn = z.object({ token: z.string(), expiresAt: Time })
export type SignIn = z.infer<typeof SignIn>
