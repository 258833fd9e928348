// Runs four tasks, and runs again any that is preempted or lost with its node.
// Usage: HEDDLE_URL=… HEDDLE_TOKEN=… node app-master.ts (Node 22.18 or later)
import { AppMaster, HeddleClient, type MasterEvent } from 'heddle'

const LOST = ['preempted', 'drained', 'nodeLost']
const { HEDDLE_URL: url = '', HEDDLE_TOKEN: token = '', HEDDLE_CLUSTER: cluster } = process.env
const master = await AppMaster.submit(new HeddleClient({ url, token, cluster }), { name: 'words' })
const words = ['warp', 'weft', 'reed', 'shuttle']
let left = words.length
let failure: MasterEvent | undefined

for (const word of words) {
  master.ask({ id: word, resources: { cpu: 0.5 }, launch: { command: ['echo', word] } })
}
for await (const event of master.events()) {
  if (event.type === 'preempting') console.log(`${event.ask} must stop soon: ${event.cause}`)
  if (event.type === 'finished' && LOST.includes(event.reason)) master.replace(event)
  else if (event.type === 'finished' && event.reason === 'exited' && event.exitCode === 0) left--
  else if (event.type === 'finished' || event.type === 'rejected') failure = event
  if (left === 0 || failure) break
}
const { id, state } = await master.finish(failure ? 'failed' : 'succeeded')
console.log(id, state)
if (failure) throw new Error(JSON.stringify(failure))
