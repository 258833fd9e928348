import type { Blocker } from '../../protocol/views.ts'
import type { App } from '../state/app.ts'
import { record } from '../state/apply.ts'
import type { Cluster } from '../state/cluster.ts'
import { own } from '../structures/support.ts'
import { ancestry, type Queue } from './queue.ts'

/** The limits on running apps that keep this user's next app waiting in these queues. */
export function runningAppBlockers(cluster: Cluster, queues: Queue[], user: string): Blocker[] {
  const blockers: Blocker[] = []
  for (const { config, path, parent, runningApps, runningByUser } of queues) {
    if (runningApps >= (config.maxRunningApps ?? Infinity)) {
      blockers.push({
        code: 'runningApps',
        detail: `queue ${path} runs its limit of ${config.maxRunningApps} apps`,
        remedy: `wait for one to end, or raise maxRunningApps of ${path}`,
      })
    }
    const personal = parent ? undefined : own(cluster.settings.config.users, user)?.maxRunningApps
    const most = personal ?? config.maxRunningAppsPerUser ?? Infinity
    if ((runningByUser?.get(user) ?? 0) >= most) {
      const setting = personal === undefined ? `maxRunningAppsPerUser of ${path}` : `users.${user}`
      blockers.push({
        code: 'userRunningApps',
        detail: `user ${user} runs the limit of ${most} apps in ${path}`,
        remedy: `wait for one to end, or raise ${setting}`,
      })
    }
  }
  return blockers
}

export function admissionBlockers(cluster: Cluster, app: App): Blocker[] {
  if (app.state !== 'waiting') return []
  const earlier = (app.job?.after ?? []).map((id) => ({
    code: 'after',
    detail: `${id} has not succeeded yet`,
    remedy: `wait for ${id}`,
  }))
  return [...earlier, ...runningAppBlockers(cluster, ancestry(app.queue), app.user)]
}

/** Starts the waiting apps that nothing holds back any more, most urgent and then oldest first. */
export function admitApps(cluster: Cluster): void {
  cluster.mayAdmit = false
  const apps = [...cluster.waitingApps].filter((app) => !app.job?.after.length)
  const full = new Set<string>()
  for (const app of apps.sort((a, b) => b.priority - a.priority || a.number - b.number)) {
    const key = `${app.queuePath}/${app.user}`
    if (full.has(key)) continue
    if (runningAppBlockers(cluster, ancestry(app.queue), app.user).length > 0) full.add(key)
    else record(cluster, ['appChanged', app.number, { state: 'running' }])
  }
}
