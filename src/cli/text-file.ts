import { createReadStream } from 'node:fs'
import { gunzipSync } from 'node:zlib'
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js'
import { formatBytes } from './output/format.ts'

export interface TextFile {
  name: string
  text: string
}

/** A file's text, as UTF-8 unless it has a byte order mark, and unpacked if it is gzipped. `-` is standard input. */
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
  return { name, text: legacyHookDecode(unpack(name, Buffer.concat(chunks), mostBytes)) }
}

function unpack(name: string, bytes: Buffer, mostBytes: number): Buffer {
  if (bytes[0] !== 0x1f || bytes[1] !== 0x8b) return bytes
  try {
    return gunzipSync(bytes, { maxOutputLength: mostBytes })
  } catch (error) {
    const tooLarge = `it unpacks to more than the limit of ${formatBytes(mostBytes)}`
    const cause = error instanceof RangeError ? tooLarge : (error as Error).message
    throw new Error(`${name} cannot be unpacked: ${cause}`)
  }
}
