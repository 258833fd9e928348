import type { ClusterObject } from './cluster/object.ts'
import type { LogObject } from './logs/object.ts'
import type { DirectoryObject } from './tenant/directory.ts'
import type { TenantObject } from './tenant/object.ts'

export interface Env {
  CLUSTERS: DurableObjectNamespace<ClusterObject>
  LOGS: DurableObjectNamespace<LogObject>
  TENANTS: DurableObjectNamespace<TenantObject>
  DIRECTORY: DurableObjectNamespace<DirectoryObject>
  HEDDLE_OPERATOR_TOKEN?: string
  HEDDLE_SIGNING_KEY?: string
  /** Joined by commas. Tokens that they signed still hold. */
  HEDDLE_PREVIOUS_SIGNING_KEYS?: string
  /** New at each start of a self-hosted server. */
  HEDDLE_RUN_ID?: string
}
