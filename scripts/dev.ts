// `wrangler dev` with the set-up that `heddle serve` does: secrets, a tenant and a login.
import { spawn } from 'node:child_process'
import { mkdirSync } from 'node:fs'
import { resolve } from 'node:path'
import { localUrl } from '../src/cli/serve/address.ts'
import { LocalLogin } from '../src/cli/serve/local-login.ts'
import { lockDataDir } from '../src/cli/serve/lock.ts'
import { loadSecrets } from '../src/cli/serve/secrets.ts'

const dataDir = resolve('.wrangler/dev')
mkdirSync(dataDir, { recursive: true, mode: 0o700 })
await lockDataDir(dataDir)
const secrets = loadSecrets(dataDir)

const wrangler = spawn('wrangler', ['dev', '--persist-to', dataDir, ...process.argv.slice(2)], {
  env: { ...process.env, ...secrets },
  stdio: ['inherit', 'inherit', 'inherit', 'ipc'],
})
for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => wrangler.kill(signal))
wrangler.on('exit', (code) => process.exit(code ?? 0))

// Wrangler's first message says that it is ready, and where.
wrangler.once('message', async (message) => {
  const { ip, port } = JSON.parse(`${message}`)
  const url = localUrl(ip, port)
  try {
    await new LocalLogin(dataDir, secrets.HEDDLE_OPERATOR_TOKEN).complete(url)
    console.log(`Heddle is at ${url}, with its tokens in .wrangler/dev.`)
  } catch (error) {
    console.error(`Could not set up the local tenant: ${(error as Error).message}`)
  }
})
