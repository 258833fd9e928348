import { existsSync } from 'node:fs'
import type { NodeEvent } from '../protocol/nodes.ts'
import type { Account, Invocation } from './accounts.ts'
import { MARKER } from './census.ts'

export type LaunchEvent = Extract<NodeEvent, { type: 'launch' }>

/** What the node adds to a launch. */
export interface Setting {
  url: string
  cluster: string
  node: string
  directory: string
  account: Account
  ports?: Record<string, number> | undefined
}

const { PATH: NODE_PATH = '/usr/local/bin:/usr/bin:/bin', LANG } = process.env

/** All that a task's environment holds. Of the agent's own, only PATH and LANG are passed on. */
export function taskEnvironment(
  launch: Partial<LaunchEvent>,
  setting: Setting,
): Record<string, string> {
  const { account, directory, ports = {} } = setting
  const { resources = {}, task, gang, env = {}, appToken } = launch
  const variables = {
    LANG,
    HOME: account.home ?? directory,
    USER: account.name,
    LOGNAME: account.name,
    OMP_NUM_THREADS: Math.ceil(resources.cpu || 1),
    // Python holds back what it prints to a pipe, which would keep logs from being live.
    PYTHONUNBUFFERED: 1,
    ...env,
    PATH: env.PATH?.split(':').some((part) => existsSync(part)) ? env.PATH : NODE_PATH,
    CUDA_VISIBLE_DEVICES: launch.devices?.join(',') ?? '',
    [MARKER]: directory,
    HEDDLE_APP: launch.app,
    HEDDLE_CONTAINER: launch.container,
    HEDDLE_USER: launch.user,
    HEDDLE_NODE: setting.node,
    HEDDLE_INDEX: task?.index,
    HEDDLE_ATTEMPT: task?.attempt,
    HEDDLE_CPU: resources.cpu ?? 0,
    HEDDLE_MEMORY: resources.memory ?? 0,
    HEDDLE_GPU: resources.gpu ?? 0,
    HEDDLE_RESOURCES: JSON.stringify(resources),
    ...Object.fromEntries(
      Object.entries(ports).map(([name, port]) => [`HEDDLE_PORT_${name.toUpperCase()}`, port]),
    ),
    HEDDLE_RANK: gang?.rank,
    HEDDLE_GANG_SIZE: gang?.peers.length,
    HEDDLE_PEERS: gang?.peers.join(','),
    ...(appToken && {
      HEDDLE_URL: setting.url,
      HEDDLE_CLUSTER: setting.cluster,
      HEDDLE_APP_TOKEN: appToken,
    }),
  }
  const given = Object.entries(variables).filter(([, value]) => value !== undefined)
  return Object.fromEntries(given.map(([name, value]) => [name, `${value}`]))
}

/** These would run the submitter's code inside the wrapper, before it has confined anything. */
const STEERS_WRAPPER = /^(?:LD_\w+|BASH_.+|ENV|SHELLOPTS|PS4|GCONV_PATH)$/

/** Puts the site's wrapper before the command, and names the variables for it to pass on. */
export function wrap(wrapper: string[], { command, env }: Invocation): Invocation {
  if (wrapper.length === 0) return { command, env }
  const kept = Object.entries(env).filter(([name]) => !STEERS_WRAPPER.test(name))
  const late = Object.entries(env).filter(([name]) => STEERS_WRAPPER.test(name))
  const setLate = late.length ? ['env', ...late.map((pair) => pair.join('='))] : []
  return {
    command: [...wrapper, ...setLate, ...command],
    env: { ...Object.fromEntries(kept), HEDDLE_VARIABLES: kept.map(([name]) => name).join(' ') },
  }
}
