// Usage: node scripts/build.js [--out DIR] [worker] [cli] [client]
// Plain JavaScript, because npm runs it on Node 20 when Heddle is installed from git.
import { execFileSync } from 'node:child_process'
import { readFile, rm, writeFile } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { build } from 'esbuild'
import { parse } from 'smol-toml'

const ROOT = fileURLToPath(new URL('..', import.meta.url))

/**
 * Zod's messages in every other language would be a fifth of the Worker, parsed at each start.
 * @type {import('esbuild').Plugin}
 */
const englishOnly = {
  name: 'english-only',
  setup(bundle) {
    bundle.onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({
      contents: "export { default as en } from './en.js'",
    }))
  },
}

/** @satisfies {import('esbuild').BuildOptions} */
const COMMON = {
  absWorkingDir: ROOT,
  bundle: true,
  format: 'esm',
  target: 'es2023',
  logLevel: 'warning',
  plugins: [englishOnly],
}

/** The fields of wrangler.toml from which `heddle serve` configures workerd. */
const WORKERD_FIELDS = ['name', 'compatibility_date', 'compatibility_flags', 'durable_objects']

/**
 * Gives the Worker the dashboard as text, so that one file serves it however the Worker is run.
 * @type {import('esbuild').Plugin}
 */
const pages = {
  name: 'pages',
  setup(worker) {
    worker.onResolve({ filter: /^page:/ }, ({ path }) => ({
      path: path.slice('page:'.length),
      namespace: 'page',
    }))
    worker.onLoad({ filter: /./, namespace: 'page' }, async ({ path }) => {
      const { outputFiles } = await build({
        ...COMMON,
        entryPoints: [`src/dashboard/${path}.tsx`],
        outdir: 'page',
        loader: { '.svg': 'dataurl' },
        minify: true,
        write: false,
      })
      const [script, style] = ['.js', '.css'].map(
        (extension) => outputFiles.find((file) => file.path.endsWith(extension))?.text ?? '',
      )
      return { contents: JSON.stringify({ script, style }), loader: 'json' }
    })
  },
}

/** @param {string} outdir */
async function buildWorker(outdir) {
  await build({
    ...COMMON,
    entryPoints: ['src/worker/index.ts'],
    outdir,
    conditions: ['workerd', 'worker'],
    external: ['cloudflare:*'],
    plugins: [englishOnly, pages],
  })
  const settings = parse(await readFile(join(ROOT, 'wrangler.toml'), 'utf8'))
  const forWorkerd = Object.entries(settings).filter(([field]) => WORKERD_FIELDS.includes(field))
  await writeFile(join(outdir, 'settings.json'), JSON.stringify(Object.fromEntries(forWorkerd)))
}

/** @param {string} outdir */
async function buildCli(outdir) {
  await rm(outdir, { recursive: true, force: true })
  await build({
    ...COMMON,
    entryPoints: { heddle: 'src/cli/main.ts', keeper: 'src/agent/keeper-main.ts' },
    outdir,
    platform: 'node',
    target: 'node20',
    mainFields: ['module', 'main'],
    // A command loads only its own code, which keeps start-up short.
    splitting: true,
    external: ['workerd'],
    // Bundled CommonJS packages call require() for Node's own modules.
    banner: {
      js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
    },
  })
}

/** @param {string} outdir */
async function buildClient(outdir) {
  await rm(outdir, { recursive: true, force: true })
  await build({ ...COMMON, entryPoints: ['src/client/index.ts'], outdir, external: ['zod'] })
  const options = ['-p', 'tsconfig.client.json', '--outDir', join(outdir, 'types')]
  execFileSync(join(ROOT, 'node_modules/.bin/tsc'), options, { cwd: ROOT, stdio: 'inherit' })
}

const PARTS = { worker: buildWorker, cli: buildCli, client: buildClient }

const { values, positionals } = parseArgs({
  options: { out: { type: 'string', default: 'dist' } },
  allowPositionals: true,
})
await Promise.all(
  Object.entries(PARTS)
    .filter(([name]) => positionals.length === 0 || positionals.includes(name))
    .map(([name, buildPart]) => buildPart(resolve(ROOT, values.out, name))),
)
