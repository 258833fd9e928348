/** Sent between two turns of other callers. */
const STEP_LENGTH = 256 * 1024

/** Empty once the texts have run out. */
export function takeStep(texts: Iterator<string>): string {
  let step = ''
  while (step.length < STEP_LENGTH) {
    const { done, value } = texts.next()
    if (done) break
    step += value
  }
  return step
}

/** Makes the text only as fast as it is read, so that its length is not bounded by memory. */
export function streamOf(texts: Iterator<string>): ReadableStream<Uint8Array> {
  return new ReadableStream({
    type: 'bytes',
    async pull(controller) {
      await scheduler.wait(0)
      const step = takeStep(texts)
      if (step) return controller.enqueue(new TextEncoder().encode(step))
      controller.close()
      controller.byobRequest?.respond(0)
    },
  })
}
