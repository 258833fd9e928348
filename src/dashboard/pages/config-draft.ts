import { isNode, LineCounter, parseDocument } from 'yaml'
import { type ClusterConfig, type HeddleClient, HeddleError } from '../../client/index.ts'
import { LIMITS } from '../../protocol/limits.ts'

export interface Fault {
  message: string
  line?: number | undefined
}

/** What an edited text comes to: a configuration that the service would take, or its faults. */
export interface Verdict {
  text: string
  config?: ClusterConfig
  faults: Fault[]
}

export async function judge(client: HeddleClient, text: string): Promise<Verdict> {
  const lineCounter = new LineCounter()
  const document = parseDocument(text, {
    lineCounter,
    stringKeys: true,
    merge: true,
    prettyErrors: false,
  })
  const [syntax] = [...document.errors, ...document.warnings]
  if (syntax) {
    return {
      text,
      faults: [{ message: syntax.message, line: lineCounter.linePos(syntax.pos[0]).line }],
    }
  }
  /** A fault starts with its field's path, as in `placement[0].queue: …`. */
  const lineOf = (message: string): number | undefined => {
    const path: string[] = /^(\S+): /.exec(message)?.[1]?.match(/[^.[\]"]+/g) ?? []
    const unknownKey = /keys?: "([^"]+)"/.exec(message)?.[1]
    if (unknownKey) path.push(unknownKey)
    const node = path
      .map((_, index) => document.getIn(path.slice(0, index + 1), true))
      .findLast(isNode)
    return node?.range ? lineCounter.linePos(node.range[0]).line : undefined
  }
  try {
    const config = document.toJS({ maxAliasCount: LIMITS.queues })
    if (config === null) throw new Error('it is empty; for the default configuration, write {}')
    await client.putCluster(config, { dryRun: true })
    return { text, config, faults: [] }
  } catch (error) {
    const { message } = error as Error
    const messages = error instanceof HeddleError ? message.split(/; (?=\S+: )/) : [message]
    return { text, faults: messages.map((each) => ({ message: each, line: lineOf(each) })) }
  }
}
