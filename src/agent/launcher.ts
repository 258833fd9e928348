import { fetchUpload } from './archives.ts'
import {
  type LaunchEvent,
  type Placement,
  pickPorts,
  taskEnvironment,
  wrap,
} from './environment.ts'
import { failureOf, spawnAs } from './keeper.ts'
import type { Site } from './site.ts'
import type { Task } from './task.ts'

export const TRIAL_NAME = 'trial'
const TRIAL_WITHIN_MS = 60_000

/** Readies a task's account, directory, files and ports, and hands it to the keeper. */
export async function launchTask(
  site: Site,
  task: Task,
  launch: LaunchEvent,
  takenPorts: Set<number>,
): Promise<void> {
  const ports = launch.ports?.length ? await pickPorts(launch.ports, takenPorts) : undefined
  task.record.ports = ports
  const account = await site.findAccount(launch.user)
  // From here on it has a record, so no later agent starts it again.
  if (launch.upload) task.store(task.record)
  site.workDir.makeTaskDir(task.name, account)
  if (launch.upload) {
    await fetchUpload(site.membership, task, launch.upload, account).catch(({ message }: Error) => {
      throw new Error(`cannot unpack the upload: ${message}`)
    })
  }
  const keeper = await site.keeper()
  task.stopping.signal.throwIfAborted()

  const { name, directory } = task
  const env = taskEnvironment(launch, { ...placement(site, directory), account, ports })
  const invocation = wrap(site.wrapper, { command: launch.command, env })
  const program = invocation.command[0]?.slice(0, 256)
  task.store({ ...task.record, account, program, keeper: keeper.identity })
  keeper.spawn({ name, account, directory, cwd: task.record.cwd ?? directory, ...invocation })
}

/** Takes `true` through the steps of a launch that are this machine's own. Gives why it failed. */
export async function trialLaunch(site: Site): Promise<string | undefined> {
  const { workDir } = site
  try {
    const account = await site.findAccount(undefined)
    workDir.makeTaskDir(TRIAL_NAME, account)
    const directory = workDir.taskDir(TRIAL_NAME)
    const env = taskEnvironment(
      { container: TRIAL_NAME },
      { ...placement(site, directory), account },
    )
    const { command, env: wrapped } = wrap(site.wrapper, { command: ['true'], env })
    const tool = spawnAs(account, command, wrapped)
    tool.stdin.end()
    tool.stdout.resume()
    const timer = setTimeout(() => tool.kill('SIGKILL'), TRIAL_WITHIN_MS)
    return await failureOf(tool).finally(() => clearTimeout(timer))
  } catch (error) {
    return (error as Error).message
  } finally {
    await workDir.clear(TRIAL_NAME, false).catch(() => {})
  }
}

function placement({ membership }: Site, directory: string): Omit<Placement, 'account'> {
  const { client, name } = membership
  return { url: client.http.options.url, cluster: client.cluster, node: name, directory }
}
