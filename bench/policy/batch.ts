import type { Run, Task } from '../../src/simulate/workload.ts'

// The two classic policies, on a pool of like processors. As in Heddle, a job is cut at its limit.

interface Started {
  run: Run
  endsByMs: number
}

/** When the first in line is sure to start, and the processors that will then be to spare. */
function reservationFor(
  head: Task,
  free: number,
  running: Started[],
): { atMs: number; spare: number } {
  let [atMs, spare] = [Infinity, free - head.members]
  for (const { run, endsByMs } of running.toSorted((a, b) => a.endsByMs - b.endsByMs)) {
    if (spare >= 0 && endsByMs > atMs) break
    spare += run.task.members
    atMs = endsByMs
  }
  return { atMs, spare: atMs === Infinity ? 0 : spare }
}

/** Inserts into a list that is kept in order of a key, largest first. */
function insert(list: Started[], item: Started): void {
  const place = list.findLastIndex(({ run }) => run.endedAtMs >= item.run.endedAtMs)
  list.splice(place + 1, 0, item)
}

/**
 * First come, first served. With EASY backfill, a later job may start if it will end before the
 * first in line can start, or uses only processors which that one will not need.
 */
export function runBatch(tasks: Task[], processors: number, policy: 'fcfs' | 'easy'): Run[] {
  const runs: Run[] = []
  const running: Started[] = []
  const line: Task[] = []
  let [free, arrived, nowMs] = [processors, 0, 0]
  const start = (task: Task): void => {
    const { askedAtMs, runMs, limitMs = Infinity } = task
    const endedAtMs = nowMs + Math.min(runMs, limitMs)
    const run: Run = { task, queue: '', askedAtMs, startedAtMs: nowMs, endedAtMs, end: 'finished' }
    free -= task.members
    runs.push(run)
    insert(running, { run, endsByMs: nowMs + limitMs })
  }
  const backfill = (head: Task): void => {
    let reservation: ReturnType<typeof reservationFor> | undefined
    for (let place = 1; place < line.length && free > 0; place++) {
      const task = line[place] as Task
      if (task.members > free) continue
      reservation ??= reservationFor(head, free, running)
      if (reservation.atMs === Infinity) return
      const endsInTime = nowMs + (task.limitMs ?? Infinity) <= reservation.atMs
      if (!endsInTime && task.members > reservation.spare) continue
      if (!endsInTime) reservation.spare -= task.members
      line.splice(place--, 1)
      start(task)
    }
  }
  while (arrived < tasks.length || line.length > 0) {
    nowMs = Math.min(
      tasks[arrived]?.askedAtMs ?? Infinity,
      running.at(-1)?.run.endedAtMs ?? Infinity,
    )
    while (running.at(-1)?.run.endedAtMs === nowMs)
      free += (running.pop() as Started).run.task.members
    while (tasks[arrived]?.askedAtMs === nowMs) line.push(tasks[arrived++] as Task)
    while (line[0] !== undefined && line[0].members <= free) start(line.shift() as Task)
    if (policy === 'easy' && line[0] !== undefined) backfill(line[0])
  }
  return runs
}
