import { describe, expect, test } from 'vitest'
import { AppMaster, allPages, HeddleClient, type MasterEvent } from '../../src/client/index.ts'
import { until, useService } from '../agent/support.ts'

const newLab = useService()

async function take(master: AppMaster, count: number): Promise<MasterEvent[]> {
  const events = []
  for await (const event of master.events()) if (events.push(event) === count) break
  return events
}

describe.concurrent('an app master', () => {
  test.for(['passed', 'refused'] as const)(
    'hears each event once though replies are lost (sockets %s)',
    async (sockets, context) => {
      const lab = await newLab(context)
      await lab.client.registerNode('n1', { resources: { cpu: 4 } })
      const link = await lab.link(sockets)
      let replies = 0
      link.loses = (reply) => !reply.includes('101 Switching') && ++replies % 4 === 0
      const master = await AppMaster.submit(lab.client.with({ url: link.url }), { name: 'a' })
      master.ask({ id: 'work', count: 20, resources: { cpu: 1 } })
      const heard = { granted: [] as string[], finished: [] as string[] }
      for await (const event of master.events()) {
        if (event.type === 'granted') master.release(event.container)
        heard[event.type as 'granted'].push(event.container!)
        if (heard.finished.length === 20) break
      }
      expect(await master.finish('succeeded')).toMatchObject({ state: 'succeeded' })
      expect(new Set(heard.granted).size).toBe(20)
      expect(heard.finished.sort()).toEqual(heard.granted.sort())
      expect((await lab.client.summary()).totals).toMatchObject({ grants: 20, appsSubmitted: 1 })
    },
  )

  test.for(['passed', 'refused', 'cut once open'] as const)(
    'waits on a socket, or else by long polls (sockets %s)',
    async (sockets, context) => {
      const lab = await newLab(context)
      const link = await lab.link(sockets)
      const master = await AppMaster.submit(lab.client.with({ url: link.url }), { name: 'a' })
      master.ask({ id: 'work', resources: { cpu: 1 } })
      await master.flush()
      if (sockets !== 'passed') await until(() => link.longPolls > 0)
      await lab.client.registerNode('n1', { resources: { cpu: 1 } })
      expect(await take(master, 1)).toMatchObject([{ type: 'granted' }])
      if (sockets === 'passed') expect(link).toMatchObject({ upgrades: 1, polls: 0 })
      else expect(link.polls).toBeLessThan(20)
      await master.finish('succeeded')
    },
  )

  test('splits what is too much for one call, and reads long lists in pages', async (context) => {
    const lab = await newLab(context)
    await lab.client.registerNode('n1', { resources: { cpu: 2000 } })
    const master = await AppMaster.submit(lab.client, { name: 'a' })
    master.ask({ id: 'work', count: 1100, resources: { cpu: 1 } })
    const granted = await take(master, 1100)
    const env = { BULK: 'x'.repeat(100_000) }
    for (const { container } of granted.slice(0, 50))
      master.launch(container!, { command: ['true'], env })
    await master.flush()
    const containers = await allPages((page) => lab.client.listContainers(page))
    expect(containers).toHaveLength(1100)
    expect(containers.filter(({ state }) => state === 'launched')).toHaveLength(50)
    master.close()
  })

  test('that attaches has the containers, and hears again what was not handled', async (context) => {
    const lab = await newLab(context)
    await lab.client.registerNode('n1', { resources: { cpu: 4 } })
    const first = await AppMaster.submit(lab.client, { name: 'a' })
    first.ask({ id: 'work', count: 3, resources: { cpu: 1 } })
    const [, second] = await take(first, 2)
    first.avoidNodes(['n2'])
    await first.flush()

    const next = await AppMaster.attach(lab.client, first.id)
    expect(next.containers.size).toBe(3)
    expect((await take(next, 2))[0]).toEqual(second)
    next.replace(second!)
    expect(await take(next, 1)).toMatchObject([{ type: 'granted', ask: 'work' }])
    await expect(take(first, 3)).rejects.toMatchObject({ status: 401 })
    await next.finish('succeeded')
  })

  test('that attaches replaces a container that ended while no master ran', async (context) => {
    const lab = await newLab(context)
    await lab.client.registerNode('n1', { resources: { cpu: 1 } })
    const { id } = await lab.client.submit({ name: 'a' })
    const asks = [{ id: 'work', resources: { cpu: 1 } }]
    const { cursor, events } = await lab.client.allocate(id, { seq: 1, asks })
    await lab.client.allocate(id, { ack: cursor })
    const containers = [{ id: events[0]!.container!, state: 'exited' as const, exitCode: 1 }]
    await lab.client.sync('n1', { containers })

    const master = await AppMaster.attach(lab.client, id)
    master.replace((await take(master, 1))[0]!)
    expect(await take(master, 1)).toMatchObject([{ type: 'granted', ask: 'work' }])
    await master.finish('succeeded')
  })

  test('hears a warning, and replaces what it then loses', async (context) => {
    const lab = await newLab(context)
    await lab.agent()
    const master = await AppMaster.submit(lab.client, { name: 'a' })
    master.ask({ id: 'work', resources: { cpu: 1 }, launch: { command: ['sleep', '60'] } })
    const [granted] = await take(master, 2)
    await lab.client.registerNode('n2', { resources: { cpu: 1 } })
    await lab.client.drainNode('n1', { timeout: '200ms' })
    expect(await take(master, 1)).toMatchObject([{ type: 'preempting', ask: 'work' }])
    expect(master.containers.get(granted!.container!)?.warning?.cause).toBe('drain')
    master.replace((await take(master, 1))[0]!)
    expect(await take(master, 1)).toMatchObject([{ type: 'granted', node: 'n2' }])
    await master.finish('failed')
  })

  test('outlives its timeout while idle, and while its handler is slow', async (context) => {
    const lab = await newLab(context)
    await lab.client.registerNode('n1', { resources: { cpu: 4 } })
    const slow = await AppMaster.submit(lab.client, { name: 'slow' })
    slow.ask({ id: 'work', count: 2, resources: { cpu: 1 } })
    await take(slow, 1)
    // The slow one has so far been told of a far longer timeout.
    await lab.client.putCluster({ timeouts: { app: '2s' } })
    const idle = await AppMaster.submit(lab.client, { name: 'idle' })
    await lab.client.waitForApp((await lab.client.submit({ name: 'silent' })).id)
    for (const master of [idle, slow])
      expect(await master!.finish('succeeded')).toMatchObject({ state: 'succeeded' })
  })

  test('throws if a change is malformed or its app is killed', async (context) => {
    const lab = await newLab(context)
    const wrong = await AppMaster.submit(lab.client, { name: 'a' })
    wrong.ask({ id: 'work', resources: { cpu: -1 } })
    await expect(take(wrong, 1)).rejects.toThrow(/resources\.cpu/)
    const killed = await AppMaster.submit(lab.client, { name: 'b' })
    await lab.client.killApp(killed.id)
    await expect(take(killed, 1)).rejects.toMatchObject({ code: 'appEnded' })
  })
})

describe.concurrent('the client', () => {
  test('takes any name, but none that would lead to another route', async (context) => {
    const { client } = await newLab(context)
    const name = 'a/b?c#d é%2F'
    await client.registerNode(name, { resources: { cpu: 1 } })
    expect((await client.getNode(name)).id).toBe(name)
    for (const id of ['', '.', '..'])
      await expect(async () => client.removeNode(id)).rejects.toThrow('cannot be a name')
    await expect(client.getApp('app-9')).rejects.toMatchObject({ status: 404, code: 'notFound' })
  })

  test.for(['', 'localhost:8787', undefined])('refuses the URL %j at once', (url) => {
    expect(() => new HeddleClient({ url: url!, token: 't' })).toThrow('url: expected one like')
  })

  test('does not repeat a call that is unsafe to repeat, and stops at its signal', async (context) => {
    const lab = await newLab(context)
    const link = await lab.link()
    link.loses = () => true
    const stop = new AbortController()
    let retries = 0
    const client = lab.client.with({ url: link.url, signal: stop.signal, onRetry: () => retries++ })
    await expect(client.createToken({ role: 'viewer' })).rejects.toMatchObject({
      code: 'unreachable',
    })
    expect(retries).toBe(0)
    const summary = client.summary()
    await until(() => retries > 1)
    stop.abort(new Error('enough'))
    await expect(summary).rejects.toThrow('enough')
  })
})
