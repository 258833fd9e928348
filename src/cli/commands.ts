import type { Command } from 'commander'

/** A file in commands/ exports `define`, which gives its command arguments, help and an action. */
interface CommandFile {
  define(command: Command): void
}

type Entry = [name: string, summary: string, load: () => Promise<CommandFile>]

/** Every command, under its heading in `heddle --help`. */
export const COMMANDS: Record<string, Entry[]> = {
  'Set up': [
    ['serve', 'Run the service on this machine', () => import('./commands/serve.ts')],
    ['agent', 'Join this machine to the cluster', () => import('./commands/agent.ts')],
    ['login', 'Save the address of a service and your token', () => import('./commands/login.ts')],
    ['logout', 'Forget them', () => import('./commands/logout.ts')],
    ['whoami', 'Show where commands go, and as whom', () => import('./commands/whoami.ts')],
  ],
  Work: [
    ['run', 'Run a command on the cluster', () => import('./commands/run.ts')],
    ['ps', 'List apps, and what each waits for', () => import('./commands/ps.ts')],
    ['why', 'Explain why an app waits', () => import('./commands/why.ts')],
    ['logs', "Print or follow an app's output", () => import('./commands/logs.ts')],
    ['wait', 'Wait for apps to end', () => import('./commands/wait.ts')],
    ['outputs', "Bring back a job's results", () => import('./commands/outputs.ts')],
    ['kill', 'Stop apps', () => import('./commands/kill.ts')],
    ['move', 'Move an app to another queue', () => import('./commands/move.ts')],
    ['priority', "Change an app's priority", () => import('./commands/priority.ts')],
  ],
  Cluster: [
    ['ui', 'Open the dashboard, signed in', () => import('./commands/ui.ts')],
    ['queues', 'Show how the queues share the cluster', () => import('./commands/queues.ts')],
    ['nodes', 'List, restore, resize, label or remove nodes', () => import('./commands/nodes.ts')],
    ['drain', 'Empty nodes for maintenance', () => import('./commands/drain.ts')],
    ['demand', 'Show what more machines would start', () => import('./commands/demand.ts')],
    ['events', 'Print or follow what happens', () => import('./commands/events.ts')],
    ['usage', 'Show resource-hours by queue, user or app', () => import('./commands/usage.ts')],
    ['config', "Print the cluster's configuration", () => import('./commands/config.ts')],
    ['apply', "Change the cluster's configuration", () => import('./commands/apply.ts')],
    ['import', 'Convert a YARN queue file', () => import('./commands/import.ts')],
    [
      'simulate',
      'Try a policy or more machines on past work',
      () => import('./commands/simulate.ts'),
    ],
  ],
  Administer: [
    [
      'token',
      'Let a machine or a colleague in; list and revoke tokens',
      () => import('./commands/token.ts'),
    ],
    ['users', 'List, disable and regroup users', () => import('./commands/users.ts')],
    ['cluster', 'List, show, create and delete clusters', () => import('./commands/cluster.ts')],
    ['tenant', 'Manage tenants, as the operator', () => import('./commands/tenant.ts')],
    ['audit', 'List who changed what', () => import('./commands/audit.ts')],
    ['export', 'Write out a whole cluster', () => import('./commands/export.ts')],
    ['restore', 'Make a cluster from an export', () => import('./commands/restore.ts')],
  ],
}
