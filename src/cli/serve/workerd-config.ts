import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

/** The part of wrangler.toml that the build keeps beside the bundle. */
interface Settings {
  name: string
  compatibility_date: string
  compatibility_flags: string[]
  durable_objects: { bindings: { name: string; class_name: string }[] }
}

export interface ConfigOptions {
  /** Holds the Worker's bundle and its settings, as the build left them. */
  workerDir: string
  dataDir: string
  /** workerd's environment. The Worker sees the `HEDDLE_*` variables. */
  env: NodeJS.ProcessEnv
  /** For a Worker that is being metered, and must see its objects' counters. */
  isOneIsolate?: boolean
}

/** workerd's cluster mode looks for this name. */
export const STORAGE_SERVICE = 'do-storage'

const quoted = JSON.stringify

/**
 * Runs the bundle twice, as Cloudflare does: one isolate takes requests and another holds the
 * objects. workerd charges 8 KB for each open connection to the first, which for 10,000 nodes
 * would otherwise be most of a cluster's 128 MB. The file names the secrets; their values reach
 * workerd only through its environment.
 */
export function writeConfig({ workerDir, dataDir, env, isOneIsolate }: ConfigOptions): string {
  const settings: Settings = JSON.parse(readFileSync(join(workerDir, 'settings.json'), 'utf8'))
  const { name, durable_objects: objects } = settings
  const secrets = Object.keys(env).filter((key) => /^HEDDLE_\w+$/.test(key) && env[key])
  const bindings = [
    ...secrets.map((key) => `(name = "${key}", fromEnvironment = "${key}")`),
    ...objects.bindings.map(
      (object) =>
        `(name = "${object.name}", durableObjectNamespace = (className = "${object.class_name}", serviceName = "${name}"))`,
    ),
  ]
  const namespaces = objects.bindings.map(
    ({ class_name: type }) =>
      `(className = "${type}", uniqueKey = "${name}-${type}", enableSql = true)`,
  )
  const worker = `
      modules = [(name = "index.js", esModule = embed "/index.js")],
      compatibilityDate = "${settings.compatibility_date}",
      compatibilityFlags = ${quoted(settings.compatibility_flags)},
      bindings = [${bindings.join(', ')}]`
  const front = isOneIsolate ? '' : `(name = "front", worker = (${worker})),`
  const path = join(dataDir, 'workerd.capnp')
  writeFileSync(
    path,
    `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "${name}", worker = (${worker},
      durableObjectNamespaces = [${namespaces.join(', ')}],
      durableObjectStorage = (localDisk = "${STORAGE_SERVICE}"))),
    ${front}
    (name = "${STORAGE_SERVICE}", disk = (writable = true))
  ],
  sockets = [(name = "http", http = (), service = "${isOneIsolate ? name : 'front'}")]
);
`,
  )
  return path
}
