import { Refusal } from '../protocol/problems.ts'

/** Stored data that a later release wrote is left as it is. */
export function refuseNewerFormat(what: string, stored: number, known: number): void {
  if (stored <= known) return
  const detail = `${what} is stored in format ${stored}, and this release reads up to ${known}: upgrade the service`
  throw new Refusal('storageUnreadable', detail)
}
