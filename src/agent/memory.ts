import { totalmem } from 'node:os'
import { formatQuantity } from '../protocol/units.ts'
import type { Census } from './census.ts'
import { readProc, type TaskProcess } from './processes.ts'
import type { Task } from './task.ts'

/** With less than this available, the kernel is close to picking a victim of its own. */
const SHORTAGE_MIB = Math.min(1024, totalmem() / 2 ** 20 / 20)

interface Use {
  task: Task
  usedMib: number
  limitMib: number
}

/** Kills each task that has passed the memory it asked for, and in a shortage one that named none. */
export function enforceMemory(tasks: Task[], census: Census, nodeMib: number): void {
  const uses = tasks.map((task) => measure(task, census.get(task.directory) ?? []))
  const over = uses.filter(({ usedMib, limitMib }) => usedMib > limitMib)
  const isSoft = ({ task, limitMib }: Use): boolean => task.record.softMemory || limitMib === 0
  const culprits = over.filter((use) => !isSoft(use))
  for (const { task, usedMib, limitMib } of culprits) {
    kill(task, `it used ${size(usedMib)} of memory and had asked for ${size(limitMib)}`)
  }

  const [greediest] = over
    .filter(isSoft)
    .sort((a, b) => b.usedMib - b.limitMib - (a.usedMib - a.limitMib))
  // Memory that is on its way back may end the shortage.
  const isFreeing = uses.some(({ task }) => task.record.verdict?.reason === 'outOfMemory')
  if (!greediest || isFreeing) return
  const totalMib = uses.reduce((sum, { usedMib }) => sum + usedMib, 0)
  if (totalMib > nodeMib || availableMemoryMib() < SHORTAGE_MIB) {
    kill(
      greediest.task,
      `it used ${size(greediest.usedMib)} of memory, had asked for none, and the node ran out`,
    )
  }
}

function measure(task: Task, members: TaskProcess[]): Use {
  const limitMib = task.record.resources.memory ?? 0
  const total = (of: typeof roughMemoryMib): number =>
    members.reduce((sum, member) => sum + of(member), 0)
  const roughMib = total(roughMemoryMib)
  const mayShare = members.length > 1
  return {
    task,
    limitMib,
    usedMib: roughMib > limitMib && mayShare ? total(exactMemoryMib) : roughMib,
  }
}

function size(mib: number): string {
  return formatQuantity('memory', Math.ceil(mib))
}

function kill(task: Task, detail: string): void {
  if (!task.record.verdict) task.update({ verdict: { reason: 'outOfMemory', detail } })
  task.signal('SIGKILL')
}

function sumMib(text: string, fields: RegExp): number {
  return [...text.matchAll(fields)].reduce((sum, [, kib]) => sum + Number(kib), 0) / 1024
}

/** Quick, but counts pages that forked workers share once for each. Files' pages are left out. */
function roughMemoryMib({ pid }: TaskProcess): number {
  return sumMib(readProc(`${pid}/status`), /^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)/gm)
}

/** Slower, and splits shared pages among those who share them. */
function exactMemoryMib(member: TaskProcess): number {
  const rollup = readProc(`${member.pid}/smaps_rollup`)
  return sumMib(rollup, /^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+)/gm) || roughMemoryMib(member)
}

function availableMemoryMib(): number {
  return sumMib(readProc('meminfo'), /^MemAvailable:\s*(\d+)/gm) || Infinity
}
