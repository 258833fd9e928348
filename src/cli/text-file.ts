import { createReadStream } from 'node:fs'
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js'
import { formatBytes } from './output/format.ts'

export interface TextFile {
  name: string
  text: string
}

/** A file's text, as UTF-8 unless it has a byte order mark. `-` is standard input. */
export async function readTextFile(path: string, mostBytes: number): Promise<TextFile> {
  const name = path === '-' ? 'standard input' : path
  const chunks: Buffer[] = []
  let bytes = 0
  const source = path === '-' ? process.stdin : createReadStream(path)
  // Without this, the error for a directory does not say which.
  source.once('error', (error: Error) => Object.assign(error, { path: name }))
  for await (const chunk of source) {
    bytes += chunk.length
    if (bytes > mostBytes) {
      throw new Error(`${name} is larger than the limit of ${formatBytes(mostBytes)}`)
    }
    chunks.push(chunk)
  }
  return { name, text: legacyHookDecode(Buffer.concat(chunks)) }
}
