// Runs four tasks, and runs again any that is preempted or lost with its node.
// Usage: HEDDLE_URL=… HEDDLE_TOKEN=… node app-master.ts
import { AppMaster, HeddleClient } from 'heddle'

const { HEDDLE_URL: url = '', HEDDLE_TOKEN: token = '', HEDDLE_CLUSTER: cluster } = process.env
const master = await AppMaster.submit(new HeddleClient({ url, token, cluster }), { name: 'words' })
const words = ['warp', 'weft', 'reed', 'shuttle']
let left = words.length

for (const word of words) {
  master.ask({ id: word, resources: { cpu: 0.5 }, launch: { command: ['echo', word] } })
}
for await (const event of master.events()) {
  if (event.type === 'preempting') console.log(`${event.ask} must stop soon: ${event.cause}`)
  if (event.type === 'rejected') break
  if (event.type !== 'finished') continue
  if (['preempted', 'drained', 'nodeLost'].includes(event.reason)) master.replace(event)
  else if (event.reason !== 'exited' || event.exitCode !== 0 || --left === 0) break
}
const { id, state } = await master.finish(left === 0 ? 'succeeded' : 'failed')
console.log(id, state)
