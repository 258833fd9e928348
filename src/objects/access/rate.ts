import { Refusal } from '../../protocol/problems.ts'

/** Holds one second's worth of requests, and refills evenly. */
export class RequestRate {
  #spent = 0
  #atMs = 0

  spend(perSecond: number | undefined, nowMs: number): void {
    if (perSecond === undefined) return
    const refilled = (Math.max(0, nowMs - this.#atMs) * perSecond) / 1000
    this.#spent = Math.max(0, Math.min(this.#spent, perSecond) - refilled)
    this.#atMs = nowMs
    if (this.#spent + 1 <= perSecond) {
      this.#spent += 1
      return
    }
    throw new Refusal(
      'rateLimited',
      `the tenant's requestsPerSecond quota is ${perSecond}: slow down, or put more in each call`,
      { quota: 'requestsPerSecond', limit: perSecond },
    )
  }
}
