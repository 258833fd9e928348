import { isLoopback } from './login.ts'
import { shellWord } from './output/format.ts'
import { note, print, printJson } from './output/print.ts'

interface Invitation {
  url: string
  cluster?: string
  /** A node joins with it; anyone else logs in. */
  isForNode?: boolean
}

/**
 * Prints a new token as a line to paste into a shell, and `remark` beside it. The token goes in a
 * variable because every user of a machine can read a process's arguments.
 */
export function printInvitation(
  { json }: { json?: boolean },
  credential: { token: string },
  { url, cluster, isForNode }: Invitation,
  remark: string,
): void {
  const words = isForNode
    ? [
        `HEDDLE_URL=${shellWord(url)}`,
        cluster && `HEDDLE_CLUSTER=${shellWord(cluster)}`,
        'heddle agent',
      ]
    : ['heddle login', shellWord(url), cluster && `--cluster ${shellWord(cluster)}`]
  const line = [`HEDDLE_TOKEN=${shellWord(credential.token)}`, ...words].filter(Boolean).join(' ')
  if (json) {
    printJson({ ...credential, url, cluster, line })
    return
  }
  note(remark)
  print(line)
  if (isLoopback(url))
    note(`only this machine can reach ${url}; for another, give --url (docs/deploy.md shows how)`)
}
