/** What a cluster uses in a month, in the units of the price list. */
export interface Use {
  workerRequests: number
  workerCpuMs: number
  objectRequests: number
  gigabyteSeconds: number
  rowsWritten: number
  rowsRead: number
  storedGigabytes: number
}

export const MONTH_SECONDS = 30 * 24 * 3600
export const MESSAGES_PER_REQUEST = 20
export const OBJECT_GIGABYTES = 0.128
const PLAN_DOLLARS = 5

/** The Workers Paid plan, January 2027. */
const PRICES: Record<keyof Use, [included: number, dollarsEach: number]> = {
  workerRequests: [10e6, 0.3e-6],
  workerCpuMs: [30e6, 0.02e-6],
  objectRequests: [1e6, 0.15e-6],
  gigabyteSeconds: [400_000, 12.5e-6],
  rowsWritten: [50e6, 1e-6],
  rowsRead: [25e9, 0.001e-6],
  storedGigabytes: [5, 0.2],
}

/** The bill of an account that holds only this cluster, and what one more like it could add. */
export function dollarsFor(use: Use): { alone: number; further: number } {
  const bill = { alone: PLAN_DOLLARS, further: 0 }
  for (const [item, [included, dollarsEach]] of Object.entries(PRICES)) {
    const used = use[item as keyof Use]
    bill.alone += Math.max(0, used - included) * dollarsEach
    bill.further += used * dollarsEach
  }
  return bill
}
