import { isRefusal } from '../client/errors.ts'
import { describeFailure } from './failure.ts'
import { print, printError, printJson, safe } from './output/print.ts'

/**
 * Acts on each of several things, and prints a sentence for each or `{items}` for all. A refusal
 * that concerns one of them does not keep the rest from their turn.
 */
export async function actOnEach<T>(
  ids: readonly string[],
  { json }: { json?: boolean },
  act: (id: string) => Promise<T>,
  sentence: (result: T) => string,
): Promise<void> {
  const items: T[] = []
  for (const id of new Set(ids)) {
    try {
      const result = await act(id)
      items.push(result)
      if (!json) print(safe(sentence(result)))
    } catch (error) {
      if (!isRefusal(error, 'notFound', 'forbidden', 'appEnded', 'nodeInUse', 'conflict'))
        throw error
      printError(describeFailure(error))
      process.exitCode = 1
    }
  }
  if (json) printJson({ items })
}
