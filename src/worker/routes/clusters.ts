import { listOf, PageQuery } from '../../protocol/scalars.ts'
import { ClusterEntry, type LocationHint } from '../../protocol/tenants.ts'
import { type AppContext, CLUSTER_PATH, type Route, route } from '../route.ts'
import { askTenant } from '../tenant-stub.ts'

/** Lists the cluster with its tenant, which hands it the policy by which it admits callers. */
export function ensureCluster(
  c: AppContext,
  name: string,
  locationHint?: LocationHint,
): Promise<{ created: boolean }> {
  return askTenant(c, 'ensureCluster', { name, locationHint })
}

export function removeCluster(c: AppContext, name: string): Promise<void> {
  return askTenant(c, 'deleteCluster', name)
}

export const CLUSTER_LIST_ROUTES: Route[] = [
  route(
    {
      method: 'get',
      path: '/v1/clusters',
      summary: 'List the clusters that the token may reach',
      tag: 'Clusters',
      allow: 'member',
      query: PageQuery.strict(),
      reply: listOf(ClusterEntry),
    },
    async (c, { query }) => c.json(await askTenant(c, 'listClusters', query)),
  ),
  route(
    {
      method: 'delete',
      path: CLUSTER_PATH,
      summary: 'Delete a cluster, with its data and logs',
      tag: 'Clusters',
      allow: 'admin',
      status: 204,
    },
    async (c, { params }) => {
      await removeCluster(c, params.cluster)
      return c.body(null, 204)
    },
  ),
]
