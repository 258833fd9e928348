import type { SignInClaims } from '../../objects/tenant/operations.ts'
import { AuditEntry, AuditQuery } from '../../protocol/history.ts'
import { Refusal } from '../../protocol/problems.ts'
import { listOf, NumberedPageQuery, PageQuery } from '../../protocol/scalars.ts'
import {
  Identity,
  SignIn,
  SignInCode,
  SignInRequest,
  TokenCredential,
  TokenRequest,
  TokenView,
  UserChange,
  UserView,
} from '../../protocol/tenants.ts'
import { readSigned } from '../auth/authenticate.ts'
import { type Route, route } from '../route.ts'
import { callTenant } from '../tenant-stub.ts'

const tag = 'Tokens and users'
const admin = { tag, allow: 'tenantAdmin' } as const

export const TOKEN_ROUTES: Route[] = [
  route(
    {
      ...admin,
      method: 'post',
      path: '/v1/tokens',
      summary: 'Make a token',
      body: TokenRequest,
      reply: TokenCredential,
      status: 201,
    },
    async (c, { body }) => c.json(await callTenant(c, 'issueToken', body), 201),
  ),
  route(
    {
      ...admin,
      method: 'get',
      path: '/v1/tokens',
      summary: 'List tokens, without their secrets',
      query: NumberedPageQuery.strict(),
      reply: listOf(TokenView),
    },
    async (c, { query }) => c.json(await callTenant(c, 'listTokens', query)),
  ),
  route(
    {
      ...admin,
      method: 'delete',
      path: '/v1/tokens/{id}',
      summary: 'Revoke a token, and the app and node tokens made with it',
      status: 204,
    },
    async (c, { params }) => {
      await callTenant(c, 'revokeToken', params.id)
      return c.body(null, 204)
    },
  ),
  route(
    {
      tag,
      allow: 'member',
      method: 'post',
      path: '/v1/tokens/renew',
      summary: "Sign the caller's token again, with the current key",
      reply: TokenCredential,
    },
    async (c) => c.json(await callTenant(c, 'renewToken', undefined)),
  ),
  route(
    {
      tag,
      allow: 'identified',
      method: 'get',
      path: '/v1/whoami',
      summary: 'Tell whose token this is',
      reply: Identity,
    },
    async (c) => {
      const { role } = c.get('caller')
      return c.json(role === 'operator' ? { role } : await callTenant(c, 'whoami', undefined))
    },
  ),
  route(
    {
      ...admin,
      method: 'get',
      path: '/v1/users',
      summary: 'List users',
      query: PageQuery.strict(),
      reply: listOf(UserView),
    },
    async (c, { query }) => c.json(await callTenant(c, 'listUsers', query)),
  ),
  route(
    {
      ...admin,
      method: 'patch',
      path: '/v1/users/{user}',
      summary: 'Disable a user, or change their groups',
      body: UserChange,
      reply: UserView,
    },
    async (c, { params, body }) =>
      c.json(await callTenant(c, 'changeUser', { name: params.user, change: body })),
  ),
  route(
    {
      ...admin,
      method: 'get',
      path: '/v1/audit',
      summary: 'List who changed tokens, users, clusters and quotas',
      query: AuditQuery.strict(),
      reply: listOf(AuditEntry),
    },
    async (c, { query }) => c.json(await callTenant(c, 'listAudit', query)),
  ),
  route(
    {
      tag,
      allow: 'reader',
      method: 'post',
      path: '/v1/sign-in-codes',
      summary: 'Make a one-time code that signs a browser in',
      reply: SignInCode,
      status: 201,
    },
    async (c) => c.json(await callTenant(c, 'makeSignInCode', undefined), 201),
  ),
  route(
    {
      tag,
      allow: 'anyone',
      method: 'post',
      path: '/v1/sign-ins',
      summary: 'Exchange a sign-in code for a token',
      body: SignInRequest,
      reply: SignIn,
      status: 201,
    },
    async (c, { body }) => {
      const claims = readSigned<SignInClaims>('signin', body.code, c.env)
      if (!claims) {
        throw new Refusal('unauthenticated', 'code: this service did not issue it; run "heddle ui"')
      }
      return c.json(await callTenant(c, 'signIn', claims.nonce, claims.tenant), 201)
    },
  ),
]
