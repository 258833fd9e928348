// The cluster's side of its logs: it says who may read and write, and holds none of them.
import { appView, containerView, mayAdministerQueue } from '../../core/index.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { Quotas } from '../../protocol/tenants.ts'
import type { Caller } from '../../protocol/tokens.ts'
import type { ContainerView } from '../../protocol/views.ts'
import type { Host } from '../cluster/host.ts'
import { appIn, notFound } from '../cluster/target.ts'

/** A container that a node holds. */
export interface Holding {
  container: string
  app: string
  user: string
  task?: ContainerView['task']
}

interface Verdict {
  quotas: Quotas
}

function admitLogWriter(
  { cluster, access }: Host,
  _: Caller,
  { node, containers }: { node: string; containers: string[] },
): Verdict & { held: Holding[] } {
  const held = containers.flatMap((container) => {
    const view = containerView(cluster, container)
    const user = view?.node === node ? appIn(cluster, view.app)?.user : undefined
    return view && user !== undefined ? [{ container, app: view.app, user, task: view.task }] : []
  })
  return { quotas: access.quotas, held }
}

function admitLogReader(
  { cluster, access, history }: Host,
  caller: Caller,
  { app }: { app: string },
): Verdict & { isOver: boolean } {
  const view = appView(cluster, app) ?? history.endedApp(app)
  if (!view) throw notFound('app', app)
  if (
    view.user !== caller.user &&
    !mayAdministerQueue(cluster, access.personOf(caller), view.queue)
  ) {
    const detail = `the logs and outputs of ${app} are for its owner, its queue's administrators and admins`
    throw new Refusal('forbidden', detail)
  }
  return { quotas: access.quotas, isOver: view.endedAt !== undefined && view.containers === 0 }
}

function admitUploader({ access }: Host, _: Caller, _input: object): Verdict {
  return { quotas: access.quotas }
}

export const LOG_OPERATIONS = { admitLogWriter, admitLogReader, admitUploader }
