import type { LogCall } from '../objects/logs/callers.ts'
import type { LogObject } from '../objects/logs/object.ts'
import { objectName } from '../protocol/tokens.ts'
import type { AppContext } from './route.ts'

/** The log object of the cluster that the path names, and who is calling it. */
export function logStub(c: AppContext): { logs: DurableObjectStub<LogObject>; call: LogCall } {
  const [caller, cluster] = [c.get('caller'), c.req.param('cluster') ?? '']
  const logs = c.env.LOGS.getByName(objectName(caller.tenant, cluster))
  return { logs, call: { caller, cluster, requestId: c.get('requestId') } }
}
