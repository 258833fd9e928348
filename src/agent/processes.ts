import { existsSync, readFileSync } from 'node:fs'

const FIRST_REAL_TIME_SIGNAL = 32

export const HAS_PROC = existsSync('/proc/self/stat')
export const BOOT_ID = readProc('sys/kernel/random/boot_id').trim()

/** Tells a process from a later one that has its number. */
export interface ProcessIdentity {
  pid: number
  birth: string | undefined
}

export interface TaskProcess {
  pid: number
  group: number
}

interface Stat extends TaskProcess {
  parent: number
  session: number
  birth: string
}

export function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8')
  } catch {
    return ''
  }
}

/** From the state on, which proc(5) numbers 3. Empty if there is no such process. */
function statFields(pid: number): string[] {
  const line = readProc(`${pid}/stat`)
  return line ? line.slice(line.lastIndexOf(')') + 2).split(' ') : []
}

/** Undefined for a process that has ended, be it reaped or not. */
export function statOf(pid: number): Stat | undefined {
  const fields = statFields(pid)
  const [state, parent, group, session] = fields
  const threads = Number(fields[17])
  if (!state || (state === 'Z' && threads <= 1)) return undefined
  const birth = `${BOOT_ID} ${fields[19]}`
  return { pid, parent: Number(parent), group: Number(group), session: Number(session), birth }
}

/** Of a process that is ending and has not been reaped. */
export function fatalRealTimeSignal(pid: number): number | undefined {
  const signalNumber = Number(statFields(pid)[49]) & 0x7f
  return signalNumber >= FIRST_REAL_TIME_SIGNAL ? signalNumber : undefined
}

export function identify(pid: number): ProcessIdentity {
  return { pid, birth: statOf(pid)?.birth }
}

export function isAlive({ pid, birth }: ProcessIdentity): boolean {
  return HAS_PROC ? birth !== undefined && statOf(pid)?.birth === birth : signal(pid, 0)
}

/** A negative `pid` is a group. False if nothing was there. */
export function signal(pid: number, name: string | 0): boolean {
  try {
    return process.kill(pid, name)
  } catch {
    return false
  }
}
