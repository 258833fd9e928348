import { lstatSync } from 'node:fs'
import { globby } from 'globby'
import { create } from 'tar'
import type { HeddleClient } from '../../client/client.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { counted } from '../../protocol/words.ts'
import { formatBytes } from '../output/format.ts'
import { note } from '../output/print.ts'

export interface Shipment {
  paths: string[]
  /** `12 files, 3 MiB`. */
  description: string
}

/** What `--upload` would send of the working directory. Links are sent as links. */
export async function listShipment(): Promise<Shipment> {
  const paths = await globby('**', {
    dot: true,
    gitignore: true,
    ignore: ['**/.git', '**/.git/**'],
    onlyFiles: false,
    followSymbolicLinks: false,
  })
  const bytesByTopLevel = new Map<string, number>()
  let files = 0
  let bytes = 0
  for (const path of paths) {
    const stats = lstatSync(path)
    if (stats.isDirectory()) continue
    const [top = path] = path.split('/')
    bytesByTopLevel.set(top, (bytesByTopLevel.get(top) ?? 0) + stats.size)
    bytes += stats.size
    files++
  }
  if (files === 0)
    throw new Error('nothing to upload: this directory is empty, or .gitignore covers all of it')
  if (bytes <= LIMITS.archiveBytes)
    return { paths: paths.sort(), description: `${counted(files, 'file')}, ${formatBytes(bytes)}` }
  const largest = [...bytesByTopLevel]
    .sort(([, a], [, b]) => b - a)
    .slice(0, 3)
    .map(([name, size]) => `${name} (${formatBytes(size)})`)
  throw new Error(
    `this directory holds ${formatBytes(bytes)}, and --upload takes ${formatBytes(LIMITS.archiveBytes)}: ` +
      `add to .gitignore what the task does not need. The largest are ${largest.join(', ')}`,
  )
}

/** Gives the upload's id. */
export async function uploadDirectory(client: HeddleClient): Promise<string> {
  const { paths, description } = await listShipment()
  note(`uploading ${description}`)
  // To tar, a name that starts with @ means the contents of another archive.
  const entries = paths.map((path) => `./${path}`)
  const archive = await create(
    { gzip: true, portable: true, noDirRecurse: true, strict: true },
    entries,
  ).concat()
  return (await client.upload(new Blob([new Uint8Array(archive)]))).id
}
