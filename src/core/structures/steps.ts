/**
 * Long work that others may come between. It yields how much it has just done, counted in
 * containers read, so that whoever runs it can decide when to pause.
 */
export type Steps<Result> = Generator<number, Result>

export function withoutPause<Result>(steps: Steps<Result>): Result {
  for (;;) {
    const { done, value } = steps.next()
    if (done) return value
  }
}
