import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { existsSync, globSync, mkdirSync, renameSync, rmSync, statSync } from 'node:fs'
import { join, resolve } from 'node:path'

export const ROOT = resolve(import.meta.dirname, '../..')
const BUILDS_DIR = join(ROOT, '.cache/builds')
const KEEP_MS = 3 * 3600 * 1000
const SOURCES = ['src/**/*.*', 'scripts/build.js', 'wrangler.toml', 'package-lock.json']

let sourceVersion: string | undefined

function readSourceVersion(): string {
  const stamps = globSync(SOURCES, { cwd: ROOT }).map((path) => [
    path,
    statSync(join(ROOT, path), { throwIfNoEntry: false })?.mtimeMs,
  ])
  return createHash('sha256').update(JSON.stringify(stamps.sort())).digest('hex').slice(0, 16)
}

function removeOldBuilds(): void {
  for (const path of globSync(join(BUILDS_DIR, '*'))) {
    const builtAtMs = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0
    if (Date.now() - builtAtMs > KEEP_MS) rmSync(path, { recursive: true, force: true })
  }
}

/** Builds one part from the present sources, once for all processes, and never into dist/. */
export function builtPart(part: 'worker' | 'cli' | 'client'): string {
  sourceVersion ??= readSourceVersion()
  const buildDir = join(BUILDS_DIR, sourceVersion)
  const partDir = join(buildDir, part)
  if (existsSync(partDir)) return partDir

  removeOldBuilds()
  const draftDir = `${buildDir}-${process.pid}`
  execFileSync(process.execPath, ['scripts/build.js', '--out', draftDir, part], { cwd: ROOT })
  mkdirSync(buildDir, { recursive: true })
  try {
    renameSync(join(draftDir, part), partDir)
  } catch (error) {
    const didAnotherProcessWin = existsSync(partDir)
    if (!didAnotherProcessWin) throw error
  }
  rmSync(draftDir, { recursive: true })
  return partDir
}
