/** Every fixed limit. docs/limits.md lists them for users. */
export const LIMITS = {
  /** A request's body, or a message on a socket. */
  bodyBytes: 4 * 2 ** 20,
  jsonDepth: 64,
  /** One launch as JSON; it is stored in one row. */
  launchBytes: 2 ** 20,
  /** Calls that wait on a timer, in one cluster and for one app or node. */
  waitingCalls: 20_000,
  waitingCallsPerTarget: 256,
  sockets: 30_000,
  socketsPerTarget: 8,
  unreadSocketBytes: 16 * 2 ** 20,
  /** The longest wait of a call that watches a view or the event stream. */
  watchMs: 60_000,
  /** An export that is not read, or a restore that is not fed, for this long is given up. */
  transferStallMs: 60_000,
  exportLineBytes: 8 * 2 ** 20,
  idempotencyKeyMs: 24 * 3600 * 1000,

  idLength: 256,
  listPageItems: 1000,
  /** Characters of JSON, after which a page ends early. */
  pageLength: 2 * 2 ** 20,
  /** Characters of JSON. A call between objects carries 32 MiB, at up to two bytes for each. */
  replyLength: 15 * 2 ** 20,
  eventPageItems: 1000,
  /** Past this many, an app gets no new grants until it acknowledges some. */
  unacknowledgedEvents: 10_000,

  /** In inner units (MiB or thousandths), small enough that sums stay exact. */
  amount: 2 ** 40,
  resourceNames: 32,
  durationMs: 10 * 365 * 24 * 3600 * 1000,

  queues: 10_000,
  queueDepth: 16,
  pools: 32,
  placementRules: 1000,
  aclNames: 1000,
  /** In a configuration file, with its YAML aliases expanded. */
  configValues: 500_000,
  /** Of a YARN file to import. */
  yarnFileBytes: 16 * 2 ** 20,
  yarnFileDepth: 64,
  /** The newest apps that one call of YARN's REST list looks through. */
  yarnListedApps: 10_000,
  /** Of a log to simulate, once it is unpacked. */
  workloadBytes: 256 * 2 ** 20,
  simulatedMachines: 50_000,

  nodesPerCall: 1000,
  labels: 64,
  devicesPerNode: 1024,
  reasonLength: 1024,
  itemsPerCall: 10_000,
  askCount: 100_000_000,
  gangMembers: 10_000,
  priority: 1_000_000_000,
  tags: 16,
  jobTasks: 1_000_000,
  jobRetries: 1000,
  jobPredecessors: 256,
  launchArguments: 4096,
  launchTextLength: 128 * 1024,
  launchPorts: 32,
  launchOutputs: 256,

  clustersPerTenant: 2000,
  tokensPerTenant: 10_000,
  tokenLength: 8192,
  groupsPerUser: 128,
  /** Every user's name and groups together, as each cluster holds them. */
  userRecordBytes: 2 ** 19,
  /** Unused ones, of one user. */
  signInCodes: 100,
  signInCodeMs: 60_000,
  signInMs: 12 * 3600 * 1000,

  logChunkBytes: 2 ** 18,
  /** In one write, and in one page of a read. */
  logBatchBytes: 2 ** 20,
  logBatchChunks: 1000,
  logWaitMs: 60_000,
  waitingLogReads: 1000,
  /** Of one container's stream; past it the oldest part goes. */
  logStreamBytes: 2 ** 26,
  /** An upload, or one container's outputs. */
  archiveBytes: 100 * 2 ** 20,
  /** An upload, once a node has unpacked it. */
  unpackedBytes: 4 * 2 ** 30,
  archivePartBytes: 2 ** 20,
  /** A cluster's logs, uploads and outputs; past it the oldest go. */
  logStoreBytes: 8 * 2 ** 30,
  logKeepMs: 7 * 24 * 3600 * 1000,

  /** What the scheduler's state may take of the object's 128 MB, by its own estimate. */
  stateBytes: 96 * 2 ** 20,
  /** Of the object's 10 GB. */
  storedBytes: 8 * 2 ** 30,
  /** Asks with nothing pending or live that an app keeps in memory. */
  settledAsksPerApp: 64,
  /** Steps in one scheduling pass; a cut pass goes on at the next tick. */
  passSteps: 10_000,

  /** History: the oldest goes first, past either the age or the size. */
  historyDays: 30,
  eventBytes: 64 * 2 ** 20,
  endedAppBytes: 16 * 2 ** 20,
  /** Of one container; past it the oldest are left out. */
  timelineChanges: 100,
  usageDays: 5 * 366,
  /** Past this many, a day's smallest apps are summed by queue, user and GPU model. */
  usageAppsPerDay: 1000,
  usageReportLines: 50_000,
  auditEntries: 20_000,
  auditDetailLength: 4096,
} as const
