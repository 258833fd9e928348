import type {
  AllocateReply,
  AllocateRequest,
  AppChange,
  AttachReply,
  FinishRequest,
  SubmitReply,
  SubmitRequest,
} from '../protocol/apps.ts'
import type { ClusterView } from '../protocol/cluster.ts'
import type { ClusterConfig } from '../protocol/config.ts'
import type {
  AuditEntry,
  AuditQuery,
  ContainerTimeline,
  EventPage,
  EventQuery,
  SampleQuery,
  Samples,
  UsageQuery,
  UsageReport,
  WorkQuery,
  WorkRecord,
} from '../protocol/history.ts'
import { LIMITS } from '../protocol/limits.ts'
import type { LogBatch, LogPage, LogQuery, LogReceipt, Output, Upload } from '../protocol/logs.ts'
import type {
  DrainRequest,
  NodeBatch,
  NodeChange,
  NodeCredential,
  NodeRegistration,
  SyncReply,
  SyncRequest,
} from '../protocol/nodes.ts'
import type { List, PageQuery } from '../protocol/scalars.ts'
import type {
  AppQuery,
  AppView,
  CheckReport,
  ClusterSummary,
  ContainerQuery,
  ContainerView,
  Demand,
  DryRun,
  Explanation,
  NodeMap,
  NodeQuery,
  NodeView,
  QueueQuery,
  QueueView,
} from '../protocol/views.ts'
import { type CallOptions, type ClientOptions, route } from './http.ts'
import { LONG_POLL_MS } from './retry.ts'
import { TenantClient } from './tenant-client.ts'

type Bytes = NonNullable<RequestInit['body']>

/**
 * One method for each route. A refusal is thrown as a `HeddleError`.
 *
 * @example
 * const client = new HeddleClient({ url, token })
 * const { id } = await client.submit({ name: 'hi', job: { launch: { command: ['hostname'] } } })
 * const { state } = await client.waitForApp(id)
 */
export class HeddleClient extends TenantClient {
  readonly cluster: string

  constructor(options: ClientOptions) {
    super(options)
    this.cluster = options.cluster ?? 'default'
  }

  /** A client like this one, with another token, cluster or signal. */
  with(options: Partial<ClientOptions>): HeddleClient {
    return new HeddleClient({ ...this.http.options, ...options })
  }

  get clusterPath(): string {
    return route`/v1/clusters/${this.cluster}`
  }

  /** Any JSON route under the cluster's path. */
  call<T>(method: string, path: string, options?: CallOptions): Promise<T> {
    return this.http.call(method, this.clusterPath + path, options)
  }

  /** Any route under the cluster's path, with the body left unread. */
  open(method: string, path: string, options?: CallOptions): Promise<Response> {
    return this.http.open(method, this.clusterPath + path, options)
  }

  // The cluster

  getCluster(): Promise<ClusterView> {
    return this.call('GET', '')
  }

  /** Creates the cluster or replaces its configuration. */
  putCluster(
    config: ClusterConfig,
    query: { dryRun?: boolean; locationHint?: string } = {},
  ): Promise<ClusterView> {
    return this.call('PUT', '', { json: config, query })
  }

  deleteCluster(): Promise<void> {
    return this.call('DELETE', '')
  }

  summary(): Promise<ClusterSummary> {
    return this.call('GET', '/summary')
  }

  check(): Promise<CheckReport> {
    return this.call('GET', '/check')
  }

  demand(): Promise<Demand> {
    return this.call('GET', '/demand')
  }

  async metrics(): Promise<string> {
    return (await this.open('GET', '/metrics')).text()
  }

  exportCluster(): Promise<Response> {
    return this.open('GET', '/export')
  }

  restoreCluster(body: Bytes): Promise<ClusterView> {
    return this.call('POST', '/restore', { body })
  }

  listQueues(query?: QueueQuery): Promise<List<QueueView>> {
    return this.call('GET', '/queues', { query })
  }

  getQueue(path: string, query?: Pick<QueueQuery, 'pool'>): Promise<QueueView> {
    return this.call('GET', route`/queues/${path}`, { query })
  }

  listContainers(query?: ContainerQuery): Promise<List<ContainerView>> {
    return this.call('GET', '/containers', { query })
  }

  // Nodes

  registerNode(id: string, node: NodeRegistration): Promise<NodeCredential> {
    return this.call('PUT', route`/nodes/${id}`, { json: node })
  }

  registerNodes(nodes: NodeBatch['nodes']): Promise<{ items: NodeCredential[] }> {
    return this.call('POST', '/nodes', { json: { nodes }, repeatable: true })
  }

  sync(id: string, request: SyncRequest = {}): Promise<SyncReply> {
    const { waitMs } = request
    return this.call('POST', route`/nodes/${id}/sync`, { json: request, repeatable: true, waitMs })
  }

  listNodes(query?: NodeQuery): Promise<List<NodeView>> {
    return this.call('GET', '/nodes', { query })
  }

  nodeMap(): Promise<NodeMap> {
    return this.call('GET', '/node-map')
  }

  getNode(id: string): Promise<NodeView> {
    return this.call('GET', route`/nodes/${id}`)
  }

  changeNode(id: string, change: NodeChange): Promise<NodeView> {
    return this.call('PATCH', route`/nodes/${id}`, { json: change })
  }

  drainNode(id: string, request: DrainRequest = {}): Promise<NodeView> {
    return this.call('POST', route`/nodes/${id}/drain`, { json: request, repeatable: true })
  }

  restoreNode(id: string): Promise<NodeView> {
    return this.call('POST', route`/nodes/${id}/restore`, { json: {}, repeatable: true })
  }

  removeNode(id: string): Promise<void> {
    return this.call('DELETE', route`/nodes/${id}`)
  }

  // Apps

  /** Submits an app or a job. Retries carry one idempotency key, so it is submitted once. */
  submit(request: SubmitRequest, idempotencyKey: string = randomKey()): Promise<SubmitReply> {
    const headers = { 'idempotency-key': idempotencyKey }
    return this.call('POST', '/apps', { json: request, headers, repeatable: true })
  }

  dryRun(request: SubmitRequest): Promise<DryRun> {
    return this.call('POST', '/dry-run', { json: request, repeatable: true })
  }

  allocate(id: string, request: AllocateRequest = {}): Promise<AllocateReply> {
    const { waitMs } = request
    return this.call('POST', route`/apps/${id}/allocate`, {
      json: request,
      repeatable: true,
      waitMs,
    })
  }

  attach(id: string): Promise<AttachReply> {
    return this.call('POST', route`/apps/${id}/attach`, { json: {}, repeatable: true })
  }

  finishApp(id: string, status: FinishRequest['status']): Promise<AppView> {
    return this.call('POST', route`/apps/${id}/finish`, { json: { status }, repeatable: true })
  }

  killApp(id: string): Promise<AppView> {
    return this.call('DELETE', route`/apps/${id}`)
  }

  changeApp(id: string, change: AppChange): Promise<AppView> {
    return this.call('PATCH', route`/apps/${id}`, { json: change })
  }

  listApps(query?: AppQuery): Promise<List<AppView>> {
    return this.call('GET', '/apps', { query })
  }

  /** With `wait`, the reply is held while the app's revision is the one given. */
  getApp(id: string, wait?: { revision: number; waitMs: number }): Promise<AppView> {
    return this.call('GET', route`/apps/${id}`, { query: wait, waitMs: wait?.waitMs })
  }

  /** Resolves with the app's view once it has ended. */
  async waitForApp(id: string): Promise<AppView> {
    let app = await this.getApp(id)
    while (!hasEnded(app)) {
      app = await this.getApp(id, { revision: app.revision, waitMs: LONG_POLL_MS })
    }
    return app
  }

  explain(id: string): Promise<Explanation> {
    return this.call('GET', route`/apps/${id}/explain`)
  }

  // Logs, uploads and outputs. An archive is a gzipped tar.

  readLogs(app: string, query?: LogQuery): Promise<LogPage> {
    return this.call('GET', route`/apps/${app}/logs`, { query, waitMs: query?.waitMs })
  }

  deleteLogs(app: string): Promise<void> {
    return this.call('DELETE', route`/apps/${app}/logs`)
  }

  writeLogs(node: string, batch: LogBatch): Promise<LogReceipt> {
    return this.call('POST', route`/nodes/${node}/logs`, { json: batch, repeatable: true })
  }

  upload(archive: Bytes): Promise<Upload> {
    return this.call('POST', '/uploads', { body: archive })
  }

  deleteUpload(id: string): Promise<void> {
    return this.call('DELETE', route`/uploads/${id}`)
  }

  openUpload(node: string, container: string, upload: string): Promise<Response> {
    return this.open('GET', route`/nodes/${node}/containers/${container}/uploads/${upload}`)
  }

  putOutput(node: string, container: string, archive: Bytes): Promise<void> {
    return this.call('PUT', route`/nodes/${node}/containers/${container}/output`, { body: archive })
  }

  listOutputs(app: string, query?: PageQuery): Promise<List<Output>> {
    return this.call('GET', route`/apps/${app}/outputs`, { query })
  }

  openOutput(app: string, container: string): Promise<Response> {
    return this.open('GET', route`/apps/${app}/outputs/${container}`)
  }

  // History

  listEvents(query?: EventQuery): Promise<EventPage> {
    return this.call('GET', '/events', { query, waitMs: query?.waitMs })
  }

  listAudit(query?: AuditQuery): Promise<List<AuditEntry>> {
    return this.call('GET', '/audit', { query })
  }

  usage(query?: Omit<UsageQuery, 'format'>): Promise<UsageReport> {
    return this.call('GET', '/usage', { query })
  }

  async usageCsv(query?: Omit<UsageQuery, 'format'>): Promise<string> {
    return (await this.open('GET', '/usage', { query: { ...query, format: 'csv' } })).text()
  }

  samples(query?: SampleQuery): Promise<Samples> {
    return this.call('GET', '/samples', { query })
  }

  timeline(app: string, query?: PageQuery): Promise<List<ContainerTimeline>> {
    return this.call('GET', route`/apps/${app}/timeline`, { query })
  }

  listHistory(query?: WorkQuery): Promise<List<WorkRecord>> {
    return this.call('GET', '/history', { query })
  }
}

export function hasEnded({ state }: Pick<AppView, 'state'>): boolean {
  return state !== 'waiting' && state !== 'running'
}

/** Every item of a paged list: `await allPages((page) => client.listNodes(page))`. */
export async function allPages<T>(
  list: (page: { limit: number; cursor?: string }) => Promise<List<T>>,
): Promise<T[]> {
  const limit = LIMITS.listPageItems
  let page = await list({ limit })
  const items = page.items
  while (page.next) {
    page = await list({ limit, cursor: page.next })
    items.push(...page.items)
  }
  return items
}

// Browsers offer randomUUID only over HTTPS.
function randomKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join('-')
}
