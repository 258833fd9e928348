import { fileURLToPath } from 'node:url'
import { print, printJsonLine, safe } from '../output/print.ts'
import { checkCanListen, checkExposure, localUrl } from './address.ts'
import { type BucketOptions, bucketArgs } from './bucket.ts'
import { openDataDir } from './data-dir.ts'
import { LocalLogin } from './local-login.ts'
import { loadSecrets } from './secrets.ts'
import { type Supervision, supervise } from './supervisor.ts'

interface ServeOptions extends BucketOptions {
  port: number
  host: string
  data: string
  allowPlainHttp?: boolean
  json?: boolean
}

/** All that was acknowledged is on disk, so this is only time for replies under way. */
const STOP_GRACE_MS = 500
/** An instance first hands its objects to its peers, for which workerd allows 8 s. */
const HANDOVER_GRACE_MS = 10_000

/** Runs the service until SIGINT or SIGTERM. */
export async function serve(options: ServeOptions): Promise<void> {
  const { host, port, bucket } = options
  const extraArgs = bucketArgs(options)
  checkExposure(options, process.env.HEDDLE_OPERATOR_TOKEN?.trim())

  // The databases hold jobs' environments, and workerd makes them with our mask.
  process.umask(0o077)
  const { dataDir, lockFd } = await openDataDir(options.data)
  await checkCanListen(host, port)
  const secrets = loadSecrets(dataDir)
  const operatorToken = secrets.HEDDLE_OPERATOR_TOKEN
  // A token that was kept in the directory may be weak too.
  checkExposure(options, operatorToken)

  const stop = new AbortController()
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => stop.abort())
  const supervision: Supervision = {
    // The build puts the Worker's folder beside the command's.
    workerDir: fileURLToPath(new URL('../worker', import.meta.url)),
    dataDir,
    host,
    lockFd,
    extraArgs,
    isQuiet: process.stdout.isTTY && !options.json,
    env: { ...process.env, ...secrets, WORKERD_CLUSTER_BUCKET: bucket },
    graceMs: bucket ? HANDOVER_GRACE_MS : STOP_GRACE_MS,
    signal: stop.signal,
  }

  try {
    const login = bucket ? undefined : new LocalLogin(dataDir, operatorToken)
    if (port !== 0) await login?.promise(localUrl(host, port))
    await supervise(supervision, port, async (boundPort) => {
      const url = localUrl(host, boundPort)
      await login?.complete(url)
      announce(url, dataDir, options)
    })
  } catch (error) {
    if (!stop.signal.aborted) throw error
  }
}

function announce(url: string, dataDir: string, { json, bucket }: ServeOptions): void {
  if (json) {
    printJsonLine({ url, dataDir })
    return
  }
  print(safe(`Heddle is serving at ${url}, with its data in ${bucket ?? dataDir}`))
  if (bucket) return
  print(`
  heddle agent              join this machine
  heddle run -- hostname    run a command
  heddle ui                 open the dashboard
`)
}
