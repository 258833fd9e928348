import { homedir, hostname } from 'node:os'
import { join } from 'node:path'
import { setFlagsFromString } from 'node:v8'
import { type Command, InvalidArgumentError } from 'commander'
import { parse } from 'shell-quote'
import WebSocket from 'ws'
import manifest from '../../../package.json' with { type: 'json' }
import { Agent, type JoinedNode } from '../../agent/agent.ts'
import { formatResources, scaleOf, toAmount } from '../../protocol/units.ts'
import { connect } from '../connect.ts'
import { describeFailure } from '../failure.ts'
import { lockDirectory } from '../lock.ts'
import {
  type CommonOptions,
  collectPairs,
  examples,
  parseInteger,
  parseQuantity,
  type ResourceOptions,
  resourcesOf,
  withCommonOptions,
} from '../options.ts'
import { note, print, printError, printJsonLine, safe } from '../output/print.ts'

interface Options extends CommonOptions, ResourceOptions {
  name?: string
  workDir?: string
  label?: Record<string, string>
  rack?: string
  address?: string
  wrapper?: string[]
  runAs?: string
}

/** The agent mostly waits. Left to itself, V8 keeps tens of MB after a burst of tasks. */
const FRUGAL_V8 = '--optimize-for-size --semi-space-growth-factor=1 --no-opt --no-maglev'
/** A compiler thread that waits for a collection makes Node hang at exit (nodejs/node#54918). */
const NO_COMPILER_THREAD = '--no-concurrent-sparkplug'

/** Messages are small, and compressing them costs a task more time than it saves. */
class PlainSocket extends WebSocket {
  constructor(url: string, protocols: string[]) {
    super(url, protocols, { perMessageDeflate: false })
  }
}

export function define(command: Command): void {
  withCommonOptions(command)
    .description(
      'Join this machine to the cluster and run its tasks.\nCtrl-C stops them. After SIGTERM they go on, and the next agent takes them over.',
    )
    .option('--name <name>', "the node's name (default: the host's)")
    .option('--work-dir <dir>', "where the agent's state and the tasks' directories are kept")
    .option('--cpu <count>', 'CPUs to offer (default: all)', parseQuantity('cpu'))
    .option('--memory <size>', 'memory to offer (default: all)', parseQuantity('memory'))
    .option(
      '--gpu <count>',
      'GPUs to offer (default: all that nvidia-smi lists)',
      (text) => `${parseInteger(text)}`,
    )
    .option('--resource <name=amount>', 'offer another resource; may be repeated', collectPairs)
    .option('--label <name=value>', 'label the node; may be repeated', collectPairs)
    .option('--rack <name>', 'the rack that it stands in')
    .option('--address <host>', 'where tasks on other nodes reach it (default: its first IPv4)')
    .option('--wrapper <command>', 'put this before every command', parseWords)
    .option(
      '--run-as <account>',
      'as root: run tasks as this account, or as the "submitter" (default: nobody)',
    )
    .addHelpText(
      'after',
      examples(
        'heddle agent',
        'heddle agent --cpu 14 --memory 56G --label site=basement',
        'heddle agent --run-as submitter --wrapper "nice -n 10"',
      ),
    )
    .action(runAgent)
}

async function runAgent(options: Options): Promise<void> {
  setFlagsFromString(`${FRUGAL_V8} ${NO_COMPILER_THREAD}`)
  const { name, label = {}, rack, address, wrapper = [], runAs } = options
  const client = connect(options).with({ WebSocket: PlainSocket })
  const agent = await Agent.open({
    client,
    name,
    workDir: options.workDir ?? defaultWorkDir(name ?? hostname()),
    lock: (directory) =>
      lockDirectory(directory, `another agent is using ${directory}: give another --work-dir`),
    resources: resourcesOf(options) ?? {},
    labels: label,
    rack,
    address,
    wrapper,
    runAs,
    version: manifest.version,
    note,
    onJoined: (node) => announce(options, node, `${client.cluster} at ${client.http.options.url}`),
  })

  function leave(exitCode: number, cause?: string): never {
    const count = agent.runningCount
    const tasks = count
      ? `${count} running ${count === 1 ? 'task is' : 'tasks are'} left for the next agent.`
      : ''
    if (cause) printError(`${cause} ${tasks}`.trim())
    else if (tasks) note(tasks)
    agent.close()
    process.exit(exitCode)
  }
  process.on('SIGTERM', () => leave(0))
  process.once('SIGINT', () => void agent.stopTasks().then(() => leave(0)))
  await agent.run().catch((error) => leave(1, describeFailure(error)))
}

function announce({ json }: Options, node: JoinedNode, where: string): void {
  const amounts = Object.entries(node.resources).map(([name, amount]) => [
    name,
    toAmount(name, amount) / scaleOf(name),
  ])
  const resources = Object.fromEntries(amounts)
  const joined = `Joined ${where} as ${node.id}, with ${formatResources(resources)}.`
  if (json) printJsonLine({ ...node, resources })
  else print(safe(`${joined} Tasks' directories are in ${node.tasksDir}.`))
}

/** Named for the node, since a lab's machines often share one home. */
function defaultWorkDir(name: string): string {
  const own = process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state')
  return join(own, 'heddle', `agent-${encodeURIComponent(name)}`)
}

/** Split as a shell would split it, but never run by one. */
function parseWords(text: string): string[] {
  const words = parse(text)
  if (words.length > 0 && words.every((word) => typeof word === 'string') && !text.includes('$'))
    return words
  throw new InvalidArgumentError(
    'Give a program and its arguments. For variables, patterns or pipes, put them in a script.',
  )
}
