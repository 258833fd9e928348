import { randomBytes } from 'node:crypto'
import { existsSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { writeFileSync } from 'atomically'

interface Secrets {
  HEDDLE_OPERATOR_TOKEN: string
  HEDDLE_SIGNING_KEY: string
}

const SHORTEST_KEY = 32

export function readSecret(path: string): string | undefined {
  if (!existsSync(path)) return undefined
  if (statSync(path).mode & 0o007) {
    throw new Error(`${path} is open to every user of this machine: run "chmod 600" on it`)
  }
  return readFileSync(path, 'utf8').trim() || undefined
}

/** Whole or not at all, and on the disk before any token depends on it. */
export function writeSecret(path: string, secret: string): string {
  writeFileSync(path, `${secret}\n`, { mode: 0o600 })
  return secret
}

/** Each comes from its variable, or else from its file, which is made on first use. */
export function loadSecrets(dataDir: string): Secrets {
  const load = (variable: keyof Secrets, file: string): string =>
    process.env[variable]?.trim() ||
    readSecret(join(dataDir, file)) ||
    writeSecret(join(dataDir, file), randomBytes(32).toString('hex'))
  const token = load('HEDDLE_OPERATOR_TOKEN', 'operator-token')
  const key = load('HEDDLE_SIGNING_KEY', 'signing-key')
  if (!/^[!-~]+$/.test(token)) {
    throw new Error('HEDDLE_OPERATOR_TOKEN goes in a header: use printable ASCII with no spaces')
  }
  if (key.length < SHORTEST_KEY || key === token) {
    throw new Error(
      `HEDDLE_SIGNING_KEY must have ${SHORTEST_KEY} characters or more, and differ from the operator's token: make one with "openssl rand -hex 32"`,
    )
  }
  return { HEDDLE_OPERATOR_TOKEN: token, HEDDLE_SIGNING_KEY: key }
}
