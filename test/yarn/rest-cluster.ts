import { startServer } from '../support/server.ts'

const CONFIG = {
  queues: {
    prod: { guarantee: '40%', userLimit: { factor: 1 } },
    dev: { guarantee: '60%', max: '75%', maxRunningApps: 1, queues: { eng: { guarantee: '50%' } } },
  },
}

/** The cluster `lab`: two nodes, one drained, and a running, a waiting and an ended app. */
export async function startLab() {
  const server = await startServer()
  const call = async (token: string, method: string, path: string, body?: unknown) => {
    const headers = { Authorization: `Bearer ${token}` }
    const response = await fetch(server.url + path, { method, headers, body: JSON.stringify(body) })
    return { status: response.status, body: JSON.parse(await response.text()) }
  }
  const { token: admin } = (
    await call(server.operatorToken, 'POST', '/v1/tenants', { name: 'acme' })
  ).body
  const lab = (method: string, path: string, body?: unknown) =>
    call(admin, method, `/v1/clusters/lab${path}`, body)
  const tokenFor = async (claims: object): Promise<string> =>
    (await call(admin, 'POST', '/v1/tokens', { cluster: 'lab', ...claims })).body.token
  await lab('PUT', '', CONFIG)
  await lab('PUT', '/nodes/n1', { resources: { memory: '100Gi', cpu: 100 }, rack: 'r1' })
  await lab('PUT', '/nodes/n2', { resources: { memory: '8Gi', cpu: 8 } })
  await lab('POST', '/nodes/n2/drain', {})
  const submit = async (name: string, user: string, queue: string): Promise<string> =>
    (await lab('POST', '/apps', { name, user, queue })).body.id
  await lab('POST', `/apps/${await submit('done', 'bo', 'prod')}/finish`, { status: 'succeeded' })
  const asks = [{ id: 'maps', count: 3, resources: { memory: 1024, cpu: 1 } }]
  await lab('POST', `/apps/${await submit('etl', 'ann', 'prod')}/allocate`, { seq: 1, asks })
  await submit('first', 'bo', 'dev.eng')
  await submit('second', 'bo', 'dev.eng')
  return { server, admin, call, lab, tokenFor }
}
