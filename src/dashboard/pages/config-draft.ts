import { type Document, LineCounter } from 'yaml'
import { type ClusterConfig, type HeddleClient, HeddleError } from '../../client/index.ts'
import { faultAt } from '../../protocol/config-text/locate.ts'
import { type Fault, parseSyntax } from '../../protocol/config-text/syntax.ts'

/** What an edited text comes to: a configuration that the service would take, or its faults. */
export interface Verdict {
  text: string
  config?: ClusterConfig
  faults: { cause: string; line?: number }[]
}

/** The service checks the settings, since its schema would nearly double the page's script. */
export async function judge(client: HeddleClient, text: string): Promise<Verdict> {
  const lineCounter = new LineCounter()
  const withLine = ({ cause, offset }: Fault): Verdict['faults'][number] => ({
    cause,
    line: lineCounter.linePos(offset).line,
  })
  const { document, fault } = parseSyntax(text, lineCounter)
  if (fault) return { text, faults: [withLine(fault)] }
  try {
    const config = document.toJS()
    if (config === null) throw new Error('it is empty; for the default configuration, write {}')
    await client.putCluster(config, { dryRun: true })
    return { text, config, faults: [] }
  } catch (error) {
    const { message } = error as Error
    const causes = error instanceof HeddleError ? message.split(/; (?=\S+: )/) : [message]
    const faults = causes.map((cause) => {
      const placed = place(document, cause)
      return placed ? withLine(placed) : { cause }
    })
    return { text, faults }
  }
}

/** The service starts with the path, as in `placement[0].queue: …`, and quotes a stray setting. */
function place(document: Document, cause: string): Fault | undefined {
  const steps = /^(\S+): /.exec(cause)?.[1]?.match(/[^.[\]"]+/g) ?? []
  const stray = /setting "([^"]+)"/.exec(cause)?.slice(1) ?? []
  const path = [...steps, ...stray]
  return path.length > 0 ? faultAt(document, path, cause) : undefined
}
