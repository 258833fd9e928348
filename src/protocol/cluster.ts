import { z } from 'zod'
import { ClusterConfig } from './config.ts'
import { LocationHint } from './tenants.ts'
import { ClusterSummary } from './views.ts'

export const ClusterView = z
  .object({ name: z.string(), config: ClusterConfig, summary: ClusterSummary })
  .meta({ id: 'Cluster' })
export type ClusterView = z.infer<typeof ClusterView>

/** Where on Cloudflare a new cluster should live. It has no effect later, or when self-hosted. */
export const LocationQuery = z.strictObject({
  locationHint: LocationHint.optional(),
})

export const ConfigureQuery = LocationQuery.extend({
  dryRun: z
    .enum(['true', 'false'])
    .optional()
    .describe('Only checks the configuration, and shows the cluster as if it had it.'),
})
