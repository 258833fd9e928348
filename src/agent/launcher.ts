import { fetchUpload } from './archives.ts'
import { type LaunchEvent, type Setting, taskEnvironment, wrap } from './environment.ts'
import type { Site } from './site.ts'
import type { Task } from './task.ts'
import { runTool } from './tool.ts'

export const TRIAL_NAME = 'trial'
const TRIAL_WITHIN_MS = 60_000

/** Readies a task's account, directory, files and ports, and hands it to the keeper. */
export async function launchTask(site: Site, task: Task, launch: LaunchEvent): Promise<void> {
  const ports = launch.ports?.length ? await site.ports.pick(launch.ports) : undefined
  task.record.ports = ports
  const account = await site.findAccount(launch.user)
  // A download is long enough for the agent to be restarted in, and the next must know of it.
  if (launch.upload) task.store(task.record)
  site.workDir.makeTaskDir(task.name, account)
  if (launch.upload && !task.isStopped) {
    await fetchUpload(site.membership, task, launch.upload, account).catch(({ message }: Error) => {
      throw new Error(`cannot unpack the upload: ${message}`)
    })
  }
  if (task.isStopped) throw new Error('it was stopped before it started')

  const env = taskEnvironment(launch, { ...setting(site, task.directory), account, ports })
  const invocation = wrap(site.wrapper, { command: launch.command, env })
  // Every user sees why a launch failed, and a shell line given as the program may hold a secret.
  const program = invocation.command[0]?.replace(/([\s=]).+/s, '$1…').slice(0, 256)
  Object.assign(task.record, { account, program })
  site.keeper.spawn(task, { account, ...invocation })
}

/** Takes `true` through the steps of a launch that are this machine's own. Gives why it failed. */
export async function trialLaunch(site: Site): Promise<string | undefined> {
  const { workDir } = site
  try {
    const account = await site.findAccount(undefined)
    workDir.makeTaskDir(TRIAL_NAME, account)
    const directory = workDir.taskDir(TRIAL_NAME)
    const env = taskEnvironment({ container: TRIAL_NAME }, { ...setting(site, directory), account })
    const { command, env: wrapped } = wrap(site.wrapper, { command: ['true'], env })
    const { child: tool, failure } = runTool(account, command, wrapped)
    tool.stdin.end()
    tool.stdout.resume()
    const timer = setTimeout(() => tool.kill('SIGKILL'), TRIAL_WITHIN_MS)
    return await failure.finally(() => clearTimeout(timer))
  } catch (error) {
    return (error as Error).message
  } finally {
    await workDir.clear(TRIAL_NAME, false).catch(() => {})
  }
}

function setting({ membership }: Site, directory: string): Omit<Setting, 'account'> {
  const { client, name } = membership
  return { url: client.http.options.url, cluster: client.cluster, node: name, directory }
}
