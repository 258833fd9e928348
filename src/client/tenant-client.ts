import type { AuditEntry, AuditQuery } from '../protocol/history.ts'
import type { List, PageQuery } from '../protocol/scalars.ts'
import type {
  AdminTokenRequest,
  ClusterEntry,
  Identity,
  SignIn,
  SignInCode,
  TenantChange,
  TenantCredential,
  TenantRequest,
  TenantView,
  TokenCredential,
  TokenRequest,
  TokenView,
  UserChange,
  UserView,
} from '../protocol/tenants.ts'
import { type ClientOptions, Http, route } from './http.ts'

/** The routes that lie outside any cluster. */
export class TenantClient {
  /** For any route, by its whole path. */
  readonly http: Http

  constructor(options: ClientOptions) {
    this.http = new Http(options)
  }

  whoami(): Promise<Identity> {
    return this.http.call('GET', '/v1/whoami')
  }

  listClusters(query?: PageQuery): Promise<List<ClusterEntry>> {
    return this.http.call('GET', '/v1/clusters', { query })
  }

  createTenant(request: TenantRequest): Promise<TenantCredential> {
    return this.http.call('POST', '/v1/tenants', { json: request })
  }

  listTenants(query?: PageQuery): Promise<List<TenantView>> {
    return this.http.call('GET', '/v1/tenants', { query })
  }

  getTenant(name: string): Promise<TenantView> {
    return this.http.call('GET', route`/v1/tenants/${name}`)
  }

  changeTenant(name: string, change: TenantChange): Promise<TenantView> {
    return this.http.call('PATCH', route`/v1/tenants/${name}`, { json: change })
  }

  deleteTenant(name: string): Promise<void> {
    return this.http.call('DELETE', route`/v1/tenants/${name}`)
  }

  createAdminToken(tenant: string, request: AdminTokenRequest = {}): Promise<TokenCredential> {
    return this.http.call('POST', route`/v1/tenants/${tenant}/admin-token`, { json: request })
  }

  createToken(request: TokenRequest): Promise<TokenCredential> {
    return this.http.call('POST', '/v1/tokens', { json: request })
  }

  renewToken(): Promise<TokenCredential> {
    return this.http.call('POST', '/v1/tokens/renew', { json: {}, repeatable: true })
  }

  listTokens(query?: PageQuery): Promise<List<TokenView>> {
    return this.http.call('GET', '/v1/tokens', { query })
  }

  revokeToken(id: string): Promise<void> {
    return this.http.call('DELETE', route`/v1/tokens/${id}`)
  }

  listUsers(query?: PageQuery): Promise<List<UserView>> {
    return this.http.call('GET', '/v1/users', { query })
  }

  changeUser(name: string, change: UserChange): Promise<UserView> {
    return this.http.call('PATCH', route`/v1/users/${name}`, { json: change })
  }

  /** Changes to tokens, users, clusters and quotas. Each cluster has a trail of its own. */
  listTenantAudit(query?: AuditQuery): Promise<List<AuditEntry>> {
    return this.http.call('GET', '/v1/audit', { query })
  }

  createSignInCode(): Promise<SignInCode> {
    return this.http.call('POST', '/v1/sign-in-codes', { json: {} })
  }

  /** Needs no token. */
  signIn(code: string): Promise<SignIn> {
    return this.http.call('POST', '/v1/sign-ins', { json: { code } })
  }
}
