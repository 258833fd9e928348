import { readFileSync } from 'node:fs'
import { expect, onTestFinished, test } from 'vitest'
import { Lab } from './lab.ts'

test('the commands of the quick start work as written', async () => {
  const page = readFileSync(new URL('../../docs/quick-start.md', import.meta.url), 'utf8')
  const [serve, agent, ...rest] = [...page.matchAll(/^```sh\n(.*?)^```/gms)].map(
    ([, block]) => block,
  )
  const lab = new Lab()
  onTestFinished(() => lab.close())
  await lab.start(`exec ${serve}`, 'http://127.0.0.1:')
  await lab.start(`exec ${agent}`, 'Joined')

  const printed = await lab.out(rest.join(''))
  for (const line of [
    /^hello from the cluster$/m,
    /^\[3\] task 3 of 4$/m,
    /^trained\napp-3 succeeded$/m,
    /^app-4 waits to start 1 task of .*64 gpu/m,
    /^Killed app-4\.\nWARP\nWEFT$/m,
    /^Applied 1 change/m,
    /^ {2}vision /m,
    /^HEDDLE_TOKEN=\S+ HEDDLE_URL=\S+ HEDDLE_CLUSTER=default heddle agent$/m,
    /^HEDDLE_TOKEN=\S+ heddle login \S+ --cluster default$/m,
  ]) {
    expect(printed).toMatch(line)
  }
}, 180_000)
