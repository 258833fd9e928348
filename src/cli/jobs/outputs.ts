import { existsSync, lstatSync } from 'node:fs'
import { mkdir } from 'node:fs/promises'
import { join, posix } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { extract } from 'tar'
import { allPages, type HeddleClient } from '../../client/client.ts'
import type { Output } from '../../protocol/logs.ts'
import type { AppView } from '../../protocol/views.ts'

export interface Fetched {
  container: string
  directory: string
  files: string[]
  /** Not replaced, since they were changed here while the job ran, and later than there. */
  kept: string[]
}

/**
 * Unpacks what the last attempt of each task sent back. Each task of an array gets a folder named
 * for its index. With `wanted`, nothing is written outside those paths, whatever a node sent.
 */
export async function fetchOutputs(
  client: HeddleClient,
  app: AppView,
  root: string,
  wanted?: readonly string[],
): Promise<Fetched[]> {
  const outputs = await allPages((page) => client.listOutputs(app.id, page))
  outputs.sort((a, b) => (a.task?.attempt ?? 0) - (b.task?.attempt ?? 0))
  const latest = new Map(outputs.map((output) => [folderOf(app, output), output.container]))
  const fetched: Fetched[] = []
  for (const [folder, container] of latest) {
    const directory = join(root, folder)
    const files: string[] = []
    const kept: string[] = []
    const isToWrite = (path: string, { mtime }: { mtime?: Date }): boolean => {
      if (!wanted) return true
      if (!wanted.some((parent) => isWithin(parent, path))) return false
      const own = existsSync(join(directory, path)) ? lstatSync(join(directory, path)) : undefined
      const isNewer =
        own?.isFile() && own.mtimeMs >= Math.max(performance.timeOrigin, Number(mtime))
      if (isNewer) kept.push(path)
      return !isNewer
    }
    await mkdir(directory, { recursive: true })
    const { body } = await client.openOutput(app.id, container)
    const unpack = extract({
      cwd: directory,
      strict: true,
      preserveOwner: false,
      filter: isToWrite,
      onReadEntry: ({ type, path }) => type !== 'Directory' && files.push(posix.normalize(path)),
    })
    await pipeline(body ?? [], unpack)
    fetched.push({ container, directory, files, kept })
  }
  return fetched
}

function folderOf({ job }: AppView, { task, container }: Output): string {
  if (!task) return container
  return job?.tasks === 1 ? '' : `${task.index}`
}

function isWithin(parent: string, path: string): boolean {
  return posix.relative(parent, path).split('/')[0] !== '..'
}
