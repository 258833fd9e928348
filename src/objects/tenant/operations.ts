import type { AuditEntry, AuditQuery } from '../../protocol/history.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { List, PageQuery } from '../../protocol/scalars.ts'
import type {
  AdminTokenRequest,
  ClusterEntry,
  Identity,
  LocationHint,
  SignIn,
  SignInCode,
  TenantChange,
  TenantView,
  TokenCredential,
  TokenRequest,
  TokenView,
  UserChange,
  UserView,
} from '../../protocol/tenants.ts'
import { type Caller, sign, tokenIdOf } from '../../protocol/tokens.ts'
import { toMs } from '../../protocol/units.ts'
import { quotaExceeded } from '../access/shares.ts'
import type { Courier } from './courier.ts'
import type { Tenant } from './tenant.ts'

/** One call to a tenant's object, from a caller who has been admitted. */
export interface TenantCall {
  tenant: Tenant
  courier: Courier
  caller: Caller
  signingKey: string
  audit(action: string, target?: string, detail?: object): void
  /** Tells every cluster, or the one named. If that fails, the alarm goes on trying. */
  deliver(only?: string): Promise<void>
}

/** What a sign-in code says. */
export interface SignInClaims {
  tenant: string
  nonce: string
}

const DEFAULT_ADMIN = 'admin'

function issueToken(call: TenantCall, request: TokenRequest): TokenCredential {
  call.tenant.tokens.dropExpired(Date.now())
  call.tenant.tokens.refuseIfFull()
  return addToken(call, request)
}

function addToken(call: TenantCall, request: TokenRequest): TokenCredential {
  const { role, cluster, groups, expiresIn } = request
  const { id: tenant, lastSerial } = call.tenant.record
  const serial = lastSerial + 1
  const id = String(tokenIdOf({ tenant, serial }))
  const user = request.user ?? (role === 'admin' ? DEFAULT_ADMIN : id)
  const given = call.tenant.users.get(user).groups
  if (groups && given && String(groups) !== String(given)) {
    const detail = `groups: those of ${JSON.stringify(user)} are set on the user; change them there, and leave them out here`
    throw new Refusal('conflict', detail)
  }
  const createdAt = Date.now()
  const expiresAt = expiresIn === undefined ? undefined : createdAt + toMs(expiresIn)
  const claims: Caller = { role, tenant, serial, user, groups, cluster, expiresAt }
  const token = sign('heddle', claims, call.signingKey)
  if (token.length > LIMITS.tokenLength) {
    const detail = `groups: the token would pass ${LIMITS.tokenLength} characters; set them on the user instead`
    throw new Refusal('tooLarge', detail)
  }
  call.tenant.update({ lastSerial: serial })
  const view = { id, role, cluster, user, groups: groups ?? [], createdAt, expiresAt }
  call.tenant.tokens.add(serial, view)
  call.audit('issueToken', id, { ...request, user })
  return { id, token }
}

function listTokens({ tenant }: TenantCall, query: PageQuery): List<TokenView> {
  tenant.tokens.dropExpired(Date.now())
  const { items, next } = tenant.tokens.list(query)
  return { items: items.map((view) => ({ ...view, groups: tenant.judge.groupsOf(view) })), next }
}

async function revokeToken(call: TenantCall, id: string): Promise<void> {
  if (!call.tenant.tokens.revoke(id)) {
    // The id is not repeated, since it may be a token pasted by mistake.
    throw new Refusal('notFound', 'no token has this id: list the tokens to find it')
  }
  call.tenant.revisePolicy()
  call.audit('revokeToken', id)
  await call.deliver()
}

function renewToken({ caller, signingKey }: TenantCall): TokenCredential {
  return { id: String(tokenIdOf(caller)), token: sign('heddle', caller, signingKey) }
}

async function issueAdminToken(
  call: TenantCall,
  { user = DEFAULT_ADMIN, revokeOthers }: AdminTokenRequest,
): Promise<TokenCredential> {
  const { tenant } = call
  const { disabled } = tenant.users.get(user)
  if (revokeOthers) {
    tenant.tokens.revokeAdmins()
    call.audit('revokeAdminTokens')
  }
  if (disabled) {
    tenant.users.change(user, { disabled: false })
    call.audit('changeUser', user, { disabled: false })
  }
  if (revokeOthers || disabled) {
    tenant.revisePolicy()
    await call.deliver()
  }
  return addToken(call, { role: 'admin', user })
}

function listUsers({ tenant }: TenantCall, query: PageQuery): List<UserView> {
  tenant.tokens.dropExpired(Date.now())
  return tenant.users.list(query)
}

async function changeUser(
  call: TenantCall,
  { name, change }: { name: string; change: UserChange },
): Promise<UserView> {
  if (change.disabled && name === call.caller.user) {
    throw new Refusal('conflict', 'disabled: this is your own user; have another admin do it')
  }
  call.tenant.users.change(name, change)
  call.tenant.revisePolicy()
  call.audit('changeUser', name, change)
  await call.deliver()
  return call.tenant.users.view(name)
}

async function changeTenant(call: TenantCall, change: TenantChange): Promise<TenantView> {
  const { tenant } = call
  const { suspended = tenant.record.state === 'suspended', quotas = tenant.record.quotas } = change
  tenant.update({ state: suspended ? 'suspended' : 'active', quotas })
  tenant.revisePolicy()
  call.audit('changeTenant', tenant.record.name, change)
  await Promise.all([call.deliver(), change.quotas && call.courier.forgetShares()])
  return tenant.view()
}

function whoami({ tenant, caller }: TenantCall): Identity {
  const { name, quotas } = tenant.record
  const { role, user, cluster, expiresAt } = caller
  const groups = tenant.judge.groupsOf(caller)
  const tokenId = tokenIdOf(caller)
  return {
    role: role as Identity['role'],
    tenant: name,
    tokenId,
    user,
    groups,
    cluster,
    expiresAt,
    quotas,
  }
}

/** Lists the cluster, and hands it the policy by which it admits callers. */
async function ensureCluster(
  call: TenantCall,
  { name, locationHint }: { name: string; locationHint?: LocationHint | undefined },
): Promise<{ created: boolean }> {
  const { tenant } = call
  if (tenant.clusters.get(name)?.deleting) await call.deliver(name)
  const created = !tenant.clusters.get(name)
  if (created) {
    const { quotas, lastIncarnation } = tenant.record
    const limit = Math.min(quotas.clusters ?? Number.POSITIVE_INFINITY, LIMITS.clustersPerTenant)
    if (tenant.clusters.count() >= limit) throw quotaExceeded('clusters', limit)
    tenant.update({ lastIncarnation: lastIncarnation + 1 })
    tenant.clusters.add(name, lastIncarnation + 1, Date.now(), locationHint)
    call.audit('createCluster', name, locationHint && { locationHint })
  }
  if (tenant.clusters.get(name)?.policyVersion === 0) await call.deliver(name)
  return { created }
}

async function deleteCluster(call: TenantCall, name: string): Promise<void> {
  if (!call.tenant.clusters.get(name)) {
    throw new Refusal('notFound', `no cluster is named ${JSON.stringify(name)}: list them to see`)
  }
  call.tenant.clusters.markDeleting(name)
  call.audit('deleteCluster', name)
  await call.deliver(name)
}

function listClusters({ tenant, caller }: TenantCall, query: PageQuery): List<ClusterEntry> {
  return tenant.clusters.list(query, caller.cluster)
}

function listAudit({ tenant }: TenantCall, query: AuditQuery): List<AuditEntry> {
  return tenant.audit.list(query)
}

function makeSignInCode({ tenant, caller, signingKey }: TenantCall): SignInCode {
  const { nonce, expiresAt } = tenant.signIns.add(caller, Date.now())
  const claims: SignInClaims = { tenant: caller.tenant, nonce }
  return { code: sign('signin', claims, signingKey), expiresAt }
}

function signIn({ tenant, signingKey }: TenantCall, nonce: string): SignIn {
  const nowMs = Date.now()
  const maker = tenant.signIns.take(nonce, nowMs)
  tenant.admit(maker, nowMs)
  const expiresAt = Math.min(maker.expiresAt ?? Number.POSITIVE_INFINITY, nowMs + LIMITS.signInMs)
  return { token: sign('heddle', { ...maker, expiresAt }, signingKey), expiresAt }
}

export const TENANT_OPERATIONS = {
  issueToken,
  listTokens,
  revokeToken,
  renewToken,
  issueAdminToken,
  listUsers,
  changeUser,
  changeTenant,
  whoami,
  ensureCluster,
  deleteCluster,
  listClusters,
  listAudit,
  makeSignInCode,
  signIn,
}

export type TenantOperation = keyof typeof TENANT_OPERATIONS
export type TenantInput<K extends TenantOperation> = Parameters<(typeof TENANT_OPERATIONS)[K]>[1]
export type TenantReply<K extends TenantOperation> = Awaited<
  ReturnType<(typeof TENANT_OPERATIONS)[K]>
>
