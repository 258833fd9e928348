import { emptyCluster } from './launch.ts'

export const HOSTILE = '<img src=x onerror="window.hacked=1">'

export const CONFIG = {
  queues: {
    prod: {
      guarantee: '60%',
      queues: { etl: { guarantee: '50%' }, serving: { guarantee: '50%' } },
    },
    research: { guarantee: '25%', max: '80%' },
    adhoc: { max: { cpu: 4 } },
  },
  timeouts: { node: '1h', app: '1h', resize: '300ms' },
}

async function startApp(client, request, ask) {
  const { id } = await client.submit(request)
  const { events } = await client.allocate(id, { seq: 1, asks: [{ id: 'workers', ...ask }] })
  return { id, grants: events.filter(({ type }) => type === 'granted') }
}

function reportRunning(client, { node, container }) {
  return client.sync(node, { containers: [{ id: container, state: 'running' }] })
}

export function writeLog(client, { node, container }, text, offset = 0, stream = 'stdout') {
  return client.writeLogs(node, {
    chunks: [{ container, stream, offset, data: Buffer.from(text).toString('base64') }],
  })
}

/** Borrowing, a blocked app, GPUs, a rollback, a drain, logs, a failure and hostile names. */
export async function busyScene(server) {
  const admin = await emptyCluster(server, CONFIG)
  const resources = { cpu: 16, memory: '64Gi' }
  await admin.registerNodes([
    ...[1, 2, 3, 4, 5, 6].map((number) => ({ id: `cpu-${number}`, resources })),
    { id: 'gpu-1', resources: { ...resources, gpu: 4 }, labels: { model: 'h100' }, rack: 'r2' },
    { id: HOSTILE, resources, labels: { [HOSTILE]: HOSTILE } },
  ])
  const launch = { command: ['true'] }
  const train = await startApp(
    admin,
    { name: 'train-ranker', queue: 'research', user: 'ann' },
    { count: 3, resources: { cpu: 2, memory: '8Gi', gpu: 1 }, launch },
  )
  for (const grant of train.grants) await reportRunning(admin, grant)
  const [first] = train.grants
  await admin.allocate(train.id, {
    seq: 2,
    resize: [{ container: first.container, version: 0, resources: { memory: '16Gi' } }],
  })
  await writeLog(admin, first, `epoch 1: loss 0.91\n${HOSTILE}\n`)
  await startApp(
    admin,
    { name: 'nightly-rollup', queue: 'prod.etl', user: 'bob' },
    { count: 14, resources: { cpu: 4, memory: '8Gi' } },
  )
  const blocked = await startApp(
    admin,
    { name: 'sweep', queue: 'adhoc', user: 'bob' },
    { count: 10, resources: { cpu: 2, memory: '2Gi' } },
  )
  const hostile = await startApp(
    admin,
    { name: HOSTILE, queue: 'prod.serving', user: HOSTILE },
    { id: HOSTILE, resources: { cpu: 1 } },
  )
  await admin.finishApp((await admin.submit({ name: 'backfill', queue: 'prod.etl' })).id, 'failed')
  await admin.drainNode('cpu-6')
  return { admin, train, blocked, hostile }
}
