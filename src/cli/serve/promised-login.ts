/** In the saved login of a `heddle serve` that is still making its first tenant. */
export const PROMISED_TOKEN = ''

const PATIENCE_MS = 15_000

/** Reads the login, and reads it again for as long as its token is only promised. */
export function readOnceComplete<Login extends { token: string }>(
  read: () => Login | undefined,
): Login | undefined {
  const giveUpAtMs = Date.now() + PATIENCE_MS
  for (;;) {
    const login = read()
    if (login?.token !== PROMISED_TOKEN || Date.now() > giveUpAtMs) return login
    // A command has nothing to do without its login, so it may block.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10)
  }
}
