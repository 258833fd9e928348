import type { DirectoryObject } from '../../objects/tenant/directory.ts'
import { openAnswer } from '../../protocol/answer.ts'
import { Refusal } from '../../protocol/problems.ts'
import { listOf, PageQuery } from '../../protocol/scalars.ts'
import {
  AdminTokenRequest,
  TenantChange,
  TenantCredential,
  TenantRequest,
  TenantView,
  TokenCredential,
} from '../../protocol/tenants.ts'
import { type AppContext, type Route, route } from '../route.ts'
import { callTenant } from '../tenant-stub.ts'

const TENANT_PATH = '/v1/tenants/{tenant}'
const operator = { tag: 'Tenants', allow: 'operator' } as const

function directory(c: AppContext): DurableObjectStub<DirectoryObject> {
  return c.env.DIRECTORY.getByName('tenants')
}

/** A deletion that finished by itself has left its name behind, which goes here. */
async function viewOf(c: AppContext, name: string, id: string): Promise<TenantView | undefined> {
  const view = openAnswer<TenantView | undefined>(await c.env.TENANTS.getByName(id).view())
  if (!view) await directory(c).remove(name, id)
  return view
}

async function lookUp(c: AppContext, name: string): Promise<TenantView | undefined> {
  const id = await directory(c).find(name)
  return id === undefined ? undefined : viewOf(c, name, id)
}

async function requireTenant(c: AppContext, name: string): Promise<TenantView> {
  const tenant = await lookUp(c, name)
  if (tenant) return tenant
  throw new Refusal('notFound', `no tenant is named ${JSON.stringify(name)}: list them to see`)
}

/** The name is taken last, so a failure half way leaves nothing that anyone can reach. */
async function createTenant(c: AppContext, request: TenantRequest): Promise<TenantCredential> {
  const { name, user, quotas = {} } = request
  if (!(await lookUp(c, name))) {
    const id = crypto.randomUUID().replaceAll('-', '')
    const tenant = c.env.TENANTS.getByName(id)
    await tenant.create({ id, name, quotas })
    const { token } = await callTenant(c, 'issueAdminToken', { user }, id)
    if (await directory(c).add(name, id)) return { name, token }
    await tenant.destroy()
  }
  throw new Refusal('alreadyExists', `name: a tenant "${name}" exists; choose another`)
}

export const TENANT_ROUTES: Route[] = [
  route(
    {
      ...operator,
      method: 'post',
      path: '/v1/tenants',
      summary: 'Create a tenant, and its first admin token',
      body: TenantRequest,
      reply: TenantCredential,
      status: 201,
    },
    async (c, { body }) => c.json(await createTenant(c, body), 201),
  ),
  route(
    {
      ...operator,
      method: 'get',
      path: '/v1/tenants',
      summary: 'List tenants',
      query: PageQuery.strict(),
      reply: listOf(TenantView),
    },
    async (c, { query }) => {
      const { items, next } = await directory(c).list(query)
      const views = await Promise.all(items.map(({ name, id }) => viewOf(c, name, id)))
      return c.json({ items: views.filter((view) => view !== undefined), next })
    },
  ),
  route(
    { ...operator, method: 'get', path: TENANT_PATH, summary: 'Show a tenant', reply: TenantView },
    async (c, { params }) => c.json(await requireTenant(c, params.tenant)),
  ),
  route(
    {
      ...operator,
      method: 'patch',
      path: TENANT_PATH,
      summary: 'Suspend or resume a tenant, or replace its quotas',
      body: TenantChange,
      reply: TenantView,
    },
    async (c, { params, body }) => {
      const { id } = await requireTenant(c, params.tenant)
      return c.json(await callTenant(c, 'changeTenant', body, id))
    },
  ),
  route(
    {
      ...operator,
      method: 'delete',
      path: TENANT_PATH,
      summary: 'Delete a tenant, with its clusters and their logs',
      status: 204,
    },
    async (c, { params }) => {
      const { id } = await requireTenant(c, params.tenant)
      openAnswer<void>(await c.env.TENANTS.getByName(id).destroy())
      await directory(c).remove(params.tenant, id)
      return c.body(null, 204)
    },
  ),
  route(
    {
      ...operator,
      method: 'post',
      path: `${TENANT_PATH}/admin-token`,
      summary: "Replace a tenant's lost admin token",
      body: AdminTokenRequest,
      reply: TokenCredential,
      status: 201,
    },
    async (c, { params, body }) => {
      const { id } = await requireTenant(c, params.tenant)
      return c.json(await callTenant(c, 'issueAdminToken', body, id), 201)
    },
  ),
]
