// `wrangler dev` with the set-up that `heddle serve` does: secrets, a tenant and a login.
import { spawn } from 'node:child_process'
import { localUrl } from '../src/cli/serve/address.ts'
import { openDataDir } from '../src/cli/serve/data-dir.ts'
import { LocalLogin } from '../src/cli/serve/local-login.ts'
import { loadSecrets } from '../src/cli/serve/secrets.ts'

const { dataDir } = await openDataDir('.wrangler/dev')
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
