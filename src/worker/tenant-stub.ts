import type { TenantInput, TenantOperation, TenantReply } from '../objects/tenant/operations.ts'
import { type Answer, openAnswer } from '../protocol/answer.ts'
import type { AppContext } from './route.ts'

/** Runs an operation in a tenant's object: by default the caller's own. */
export async function callTenant<Name extends TenantOperation>(
  c: AppContext,
  name: Name,
  input: TenantInput<Name>,
  tenant: string = c.get('caller').tenant,
): Promise<TenantReply<Name>> {
  const context = { caller: c.get('caller'), requestId: c.get('requestId') }
  const answer: unknown = await c.env.TENANTS.getByName(tenant).perform(name, context, input)
  return openAnswer(answer as Answer<TenantReply<Name>>)
}
