// Usage: node scripts/toolchain.js [--any-node] COMMAND [ARGUMENT…]
// Runs COMMAND with the dependencies installed and with a Node that Wrangler and Vitest accept.
// With --any-node, the machine's Node will do. This file itself needs only Node 20.
import { spawn, spawnSync } from 'node:child_process'
import { existsSync, readFileSync, rmSync } from 'node:fs'
import { constants } from 'node:os'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'

const ROOT = fileURLToPath(new URL('..', import.meta.url))
const NODE_DIR = join(ROOT, '.node')
const NODE_BIN_DIRS = [join(NODE_DIR, 'bin'), join(NODE_DIR, 'node_modules/.bin')]
/** npm hands its own options down to scripts, as in `npm install --global` or `pack --dry-run`. */
const NPM_INSTALL = ['install', '--no-save', '--global=false', '--dry-run=false', '--no-audit']

/** @param {string} message */
function say(message) {
  console.error(`toolchain: ${message}`)
}

/**
 * Output goes to stderr, to leave stdout to the command.
 * @param {string} command
 * @param {string[]} args
 */
function succeeds(command, args) {
  return spawnSync(command, args, { cwd: ROOT, stdio: ['ignore', 2, 2] }).status === 0
}

/** @param {string} message */
function fail(message) {
  say(message)
  process.exit(1)
}

function isNodeNewEnough() {
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number)
  return (major >= 24 || (major === 22 && minor >= 19)) && Boolean(process.features.typescript)
}

function hasOwnNode() {
  return NODE_BIN_DIRS.some((dir) => spawnSync(join(dir, 'node'), ['--version']).status === 0)
}

function fetchNode() {
  say(`the tools need Node 22.19 or later, and this is ${process.version}`)
  /** @type {[source: string, command: string, args: string[]][]} */
  const sources = [
    [
      'conda-forge',
      'micromamba',
      ['create', '-qy', '-p', NODE_DIR, '-c', 'conda-forge', 'nodejs=24'],
    ],
    ['the npm registry', 'npm', [...NPM_INSTALL, '--prefix', NODE_DIR, 'node@24']],
  ]
  for (const [source, command, args] of sources) {
    if (spawnSync(command, ['--version']).error) continue
    say(`installing Node 24 from ${source} into .node/`)
    rmSync(NODE_DIR, { recursive: true, force: true })
    if (succeeds(command, args) && hasOwnNode()) return
  }
  fail('could not install Node 24. Install it yourself, then run this again.')
}

/** @param {string} path */
function readJson(path) {
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : undefined
}

/**
 * An older Node's npm silently leaves out native packages whose `engines` it does not meet, so
 * the presence of node_modules proves nothing: compare it with the lock file.
 * @param {boolean} withNativePackages
 */
function hasDependencies(withNativePackages) {
  const { packages } = readJson(join(ROOT, 'package-lock.json'))
  return Object.entries(packages).every(([path, { version, optional, os, cpu }]) => {
    const isNative = os?.includes(process.platform) && cpu?.includes(process.arch)
    const isNeeded = !optional || (withNativePackages && isNative && !path.includes('musl'))
    return !path || !isNeeded || readJson(join(ROOT, path, 'package.json'))?.version === version
  })
}

function installDependencies() {
  say('installing dependencies')
  const options = ['--prefix', ROOT, '--include=dev', '--include=optional', '--ignore-scripts']
  if (!succeeds('npm', [...NPM_INSTALL, ...options])) fail('npm could not install the dependencies')
}

const isAnyNode = process.argv[2] === '--any-node'
const [command = 'node', ...args] = process.argv.slice(isAnyNode ? 3 : 2)
const binDirs = [join(ROOT, 'node_modules/.bin')]
if (!isAnyNode && !isNodeNewEnough()) {
  if (hasOwnNode()) say(`using Node 24 from .node/ in place of ${process.version}`)
  else fetchNode()
  binDirs.push(...NODE_BIN_DIRS)
}
Object.assign(process.env, {
  PATH: [...binDirs, process.env.PATH].join(delimiter),
  // Wrangler and Miniflare would otherwise call Cloudflare on every start.
  CLOUDFLARE_CF_FETCH_ENABLED: 'false',
  WRANGLER_SEND_METRICS: 'false',
})
if (!hasDependencies(!isAnyNode)) installDependencies()

const child = spawn(command, args, { stdio: 'inherit' })
for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP'])) {
  process.on(signal, () => child.kill(signal))
}
child.on('error', (error) => fail(`cannot run ${command}: ${error.message}`))
child.on('exit', (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code))
