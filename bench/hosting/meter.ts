// Wraps the built Worker, unchanged, and counts what Cloudflare bills. It runs on workerd, beside
// the bundle. GET /meter gives the counts, and POST /meter lets the stored logs expire first.
import type { Env, Method, State } from 'built-worker'
import worker, * as objects from 'built-worker'

/** An object is counted as active until it has been idle for this long and can be put away. */
const HIBERNATE_AFTER_MS = 10_000
const WEEKS_AHEAD_MS = 14 * 24 * 3600 * 1000

type ObjectClass = typeof objects.ClusterObject
type Rows = { rowsRead: number; rowsWritten: number }

const counts = {
  workerRequests: 0,
  objectRequests: 0,
  socketMessages: 0,
  rowsWritten: 0,
  rowsRead: 0,
  activeMs: 0,
  loads: 0,
}
/** A cursor knows its rows only once it has been read. */
const cursors: Rows[] = []
const activities = new Map<string, { calls: number; idleAtMs: number; countedToMs: number }>()
const logObjectNames = new Set<string>()
let isCalling = false

function settle(): void {
  for (const { rowsRead, rowsWritten } of cursors.splice(0)) {
    counts.rowsRead += rowsRead
    counts.rowsWritten += rowsWritten
  }
  const nowMs = Date.now()
  for (const activity of activities.values()) {
    const untilMs = activity.calls > 0 ? nowMs : Math.min(nowMs, activity.idleAtMs)
    counts.activeMs += Math.max(0, untilMs - activity.countedToMs)
    activity.countedToMs = nowMs
  }
}

function after(target: object, name: string, note: (result: unknown) => void): void {
  const original: Method = Reflect.get(target, name).bind(target)
  Reflect.set(target, name, (...args: unknown[]) => {
    const result = original(...args)
    note(result)
    return result
  })
}

function counted(method: Method, counter: keyof typeof counts): Method {
  return async function (this: { ctx: State }, ...args) {
    const id = this.ctx.id.toString()
    const activity = activities.get(id) ?? { calls: 0, idleAtMs: 0, countedToMs: 0 }
    activities.set(id, activity)
    // An object's call to its own method is not a request.
    if (isCalling) return method.apply(this, args)
    settle()
    counts[counter]++
    activity.calls++
    try {
      isCalling = true
      const result = method.apply(this, args)
      isCalling = false
      return await result
    } finally {
      isCalling = false
      settle()
      activity.calls--
      activity.idleAtMs = Date.now() + HIBERNATE_AFTER_MS
    }
  }
}

function metered(Base: ObjectClass): ObjectClass {
  class Metered extends Base {
    constructor(ctx: State, env: Env) {
      const { storage } = ctx
      after(storage.sql, 'exec', (cursor) => cursors.push(cursor as Rows))
      for (const method of ['put', 'delete']) after(storage.kv, method, () => counts.rowsWritten++)
      after(storage, 'setAlarm', () => counts.rowsWritten++)
      super(ctx, env)
      counts.loads++
      if (Base === objects.LogObject) logObjectNames.add(ctx.id.name)
    }

    expire(): void {
      const { now } = Date
      Date.now = () => now() + WEEKS_AHEAD_MS
      Base.prototype.alarm.call(this)
      Date.now = now
    }
  }
  for (const [name, { value }] of Object.entries(
    Object.getOwnPropertyDescriptors(Base.prototype),
  )) {
    if (name === 'constructor' || typeof value !== 'function') continue
    const counter = name === 'webSocketMessage' ? 'socketMessages' : 'objectRequests'
    Reflect.set(Metered.prototype, name, counted(value, counter))
  }
  return Metered
}

export const ClusterObject = metered(objects.ClusterObject)
export const DirectoryObject = metered(objects.DirectoryObject)
export const TenantObject = metered(objects.TenantObject)
export const LogObject = metered(objects.LogObject)

export default {
  async fetch(request: Request, env: Env, ctx: unknown): Promise<Response> {
    if (!request.url.endsWith('/meter')) {
      counts.workerRequests++
      return worker.fetch(request, env, ctx)
    }
    if (request.method === 'POST') {
      for (const name of logObjectNames) await env.LOGS.getByName(name).expire()
    }
    settle()
    return Response.json(counts)
  },
}
