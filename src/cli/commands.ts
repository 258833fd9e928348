import type { Command } from 'commander'

/** A file in commands/ exports `define`, which gives its command arguments, help and an action. */
interface CommandFile {
  define(command: Command): void
}

type Entry = [name: string, summary: string, load: () => Promise<CommandFile>]

/** Every command, under its heading in `heddle --help`. */
export const COMMANDS: Record<string, Entry[]> = {
  'Set up': [['serve', 'Run the service on this machine', () => import('./commands/serve.ts')]],
  Work: [],
  Cluster: [],
  Administer: [],
}
