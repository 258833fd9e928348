// Two queues compete for two agents on this machine. Everything lives in a temporary directory.
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { program } from 'commander'
import { colors } from '../src/cli/output/print.ts'
import { type AppView, type HeddleClient, hasEnded } from '../src/client/index.ts'
import { Sandbox } from '../test/support/serve.ts'

const AGENTS = ['loom-1', 'loom-2']
const CPUS_PER_AGENT = 4
const CPUS = AGENTS.length * CPUS_PER_AGENT
const CONFIG = { queues: { prod: { guarantee: '75%' }, research: { guarantee: '25%' } } }
const SAMPLE_MS = 100
const PATIENCE_MS = 60_000

/** Counts the primes in the task's own range, then rests, so that the shares can be watched. */
const COUNT_PRIMES = `awk -v from=$((HEDDLE_INDEX * 5000)) 'BEGIN {
  for (n = from; n < from + 5000; n++) {
    for (d = 2; d * d <= n && n % d; d++);
    if (n > 1 && d * d > n) found++
  }
  print found " primes from " from " to " n - 1
}' && sleep 1.$((HEDDLE_INDEX * 3 % 10))`

const { keep } = program
  .name('npm run demo --')
  .option('--keep', 'keep submitting work, for a look at the dashboard, until Ctrl-C')
  .parse()
  .opts()

const stop = new AbortController()
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stop.abort())

function say(text: string): void {
  console.log(`\n${colors.bold(text)}`)
}

async function until(what: string, isDone: () => Promise<boolean>): Promise<void> {
  const giveUpAtMs = Date.now() + PATIENCE_MS
  while (!(await isDone())) {
    if (Date.now() > giveUpAtMs) throw new Error(`gave up waiting for ${what}`)
    await sleep(SAMPLE_MS, undefined, stop)
  }
}

async function submit(client: HeddleClient, queue: string, tasks: number): Promise<string> {
  const launch = { command: ['sh', '-c', COUNT_PRIMES] }
  const job = { tasks, resources: { cpu: 1, memory: 128 }, launch }
  return (await client.submit({ name: `${queue}-primes`, queue, job })).id
}

/** Prints the shares each time that they change, until they are the ones given. */
async function showShares(client: HeddleClient, prod: number, research: number): Promise<void> {
  let shown = ''
  await until(`${prod} CPUs in prod and ${research} in research`, async () => {
    const { items } = await client.listQueues()
    const [inProd = 0, inResearch = 0] = ['root.prod', 'root.research'].map(
      (path) => items.find((queue) => queue.path === path)?.used.cpu,
    )
    const idle = '··· '.repeat(CPUS - inProd - inResearch)
    const bar = colors.cyan('███ '.repeat(inProd)) + colors.yellow('▒▒▒ '.repeat(inResearch)) + idle
    if (bar !== shown) console.log(`  ${bar} prod ${inProd}, research ${inResearch}`)
    shown = bar
    return inProd === prod && inResearch === research
  })
}

async function succeeded(client: HeddleClient, id: string): Promise<AppView> {
  await until(`${id} to end`, async () => hasEnded(await client.getApp(id)))
  const app = await client.getApp(id)
  if (app.state !== 'succeeded') throw new Error(`${app.name} ${app.state}: ${app.detail}`)
  return app
}

async function compete(client: HeddleClient): Promise<AppView[]> {
  say('research submits 48 tasks. Nobody else wants the machines, so it borrows them all.')
  const research = await submit(client, 'research', 48)
  await showShares(client, 0, CPUS)
  say('prod submits 24. As tasks end, the shares settle at the guarantees: 75% and 25%.')
  const prod = await submit(client, 'prod', 24)
  await showShares(client, CPUS * 0.75, CPUS * 0.25)
  say('prod runs out of work, and research borrows the room again.')
  await showShares(client, 0, CPUS)
  return [await succeeded(client, research), await succeeded(client, prod)]
}

async function demonstrate(sandbox: Sandbox): Promise<void> {
  say(`Starting the service, and ${AGENTS.length} agents with ${CPUS_PER_AGENT} CPUs each.`)
  const server = await sandbox.serve()
  const client = server.client({ signal: stop.signal })
  await client.putCluster(CONFIG)
  const agents = AGENTS.map((name) => {
    const size = ['--cpu', `${CPUS_PER_AGENT}`, '--memory', '2G', '--gpu', '0']
    return sandbox.start(['agent', '--name', name, '--work-dir', join(sandbox.dir, name), ...size])
  })
  await until('the agents', async () => {
    const failed = agents.find((agent) => agent.process.exitCode !== null)
    if (failed) throw new Error(`an agent ended:\n${failed.output()}`)
    return (await client.summary()).nodes.running === AGENTS.length
  })
  const heddle = async (...args: string[]): Promise<void> => {
    say(`$ heddle ${args.join(' ')}`)
    const { code, output } = await sandbox.run(args)
    if (code !== 0) throw new Error(output)
    console.log(output.trimEnd())
  }
  await heddle('nodes')

  const [, prod] = await compete(client)
  await heddle('ps', '--all')
  await heddle('logs', prod?.id ?? '')
  const { ok, violations } = await client.check()
  if (!ok) throw new Error(`the cluster's totals are wrong: ${violations}`)
  if (!keep) return say('All 72 tasks ran. For the dashboard, run: npm run demo -- --keep')

  while (true) {
    // A sign-in link works once and for a minute, so each round gives a new one.
    const { code } = await client.createSignInCode()
    say(
      `Open ${server.url}/#/default/overview?${new URLSearchParams({ code })}\nThe work goes on until you press Ctrl-C.`,
    )
    await compete(client)
  }
}

const sandbox = new Sandbox()
try {
  await demonstrate(sandbox)
} catch (error) {
  if (!stop.signal.aborted) {
    console.error(`The demo failed: ${(error as Error).message}`)
    process.exitCode = 1
  }
} finally {
  await sandbox.close()
  console.log('Stopped everything, and removed its files.')
}
