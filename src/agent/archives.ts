import { createWriteStream, openAsBlob, rmSync } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import { createGunzip, gunzipSync } from 'node:zlib'
import { unreachable } from '../client/errors.ts'
import { LIMITS } from '../protocol/limits.ts'
import { formatQuantity } from '../protocol/units.ts'
import type { Account } from './accounts.ts'
import type { Membership } from './membership.ts'
import type { Site } from './site.ts'
import type { Task } from './task.ts'
import { runTool } from './tool.ts'

// Both directions run `tar` as the task's user, so no path or link reaches what the task could not.

function atMost(
  limitBytes: number,
  what: string,
): (source: AsyncIterable<Uint8Array>) => AsyncGenerator<Uint8Array> {
  return async function* (source) {
    let bytes = 0
    for await (const chunk of source) {
      bytes += chunk.length
      if (bytes > limitBytes)
        throw new Error(`${what} over ${formatQuantity('memory', limitBytes / 2 ** 20)}`)
      yield chunk
    }
  }
}

/** Unpacks an upload into the task's directory. */
export function fetchUpload(
  membership: Membership,
  task: Task,
  upload: string,
  account: Account,
): Promise<void> {
  task.download = new AbortController()
  const { signal } = task.download
  return membership.call(async (client, node) => {
    const response = await client.with({ signal }).openUpload(node, task.record.id, upload)
    async function* download(): AsyncGenerator<Uint8Array> {
      try {
        yield* response.body ?? []
      } catch (error) {
        throw unreachable(client.http.options.url, error)
      }
    }
    // With -i, tar reads its input to the end, so the pipe never breaks on the closing padding.
    const { child: tar, failure } = runTool(account, ['tar', '-xiof', '-', '-C', task.directory])
    const limit = atMost(LIMITS.unpackedBytes, 'it unpacks to')
    await pipeline(download, createGunzip(), limit, tar.stdin, { signal }).catch(async (error) => {
      if (error.code !== 'EPIPE' && error.code !== 'ERR_STREAM_PREMATURE_CLOSE') throw error
    })
    if (await failure) throw new Error(await failure)
  }, signal)
}

/** Where none of the paths exists, tar writes only its closing zeros. */
async function isEmpty(archive: Blob): Promise<boolean> {
  if (archive.size > 256) return false
  return archive.size === 0 || gunzipSync(await archive.arrayBuffer()).every((byte) => byte === 0)
}

/** Sends the paths that the launch named. False if they stay only on this machine. */
export async function sendOutputs({ membership, workDir }: Site, task: Task): Promise<boolean> {
  const { id, outputs = [], account, cwd, cwdErrno } = task.record
  if (outputs.length === 0 || !account || !task.hasStarted) return true
  const base = cwd === undefined || cwdErrno ? task.directory : cwd
  const scratchPath = workDir.outputsPath(task.name)
  const command = ['tar', '-czf', '-', '-C', base, '--', ...outputs]
  const { child: tar, failure } = runTool(account, command)
  try {
    await pipeline(
      tar.stdout,
      atMost(LIMITS.archiveBytes, 'they pack to'),
      createWriteStream(scratchPath),
    )
    const unread = (await failure)?.replace(/; tar: Exiting.*/, '').replaceAll('tar: ', '')
    if (unread) task.notify(`not all outputs could be read: ${unread}`)
    const archive = await openAsBlob(scratchPath)
    if (!(await isEmpty(archive))) {
      await membership.call((client, node) => client.putOutput(node, id, archive))
    }
    return unread === undefined
  } catch (error) {
    task.notify(`the outputs stay in ${base} on ${membership.name}: ${(error as Error).message}`)
    return false
  } finally {
    rmSync(scratchPath, { force: true })
  }
}
