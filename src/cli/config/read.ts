import type { ClusterConfig } from '../../protocol/config.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { importYarn, isYarnFile } from '../../yarn/import.ts'
import { formatNotes } from '../../yarn/notes.ts'
import { safe } from '../output/print.ts'
import { readTextFile, type TextFile } from '../text-file.ts'
import { parseConfig } from './parse.ts'

export async function readConfigFile(path: string, sitePath?: string): Promise<ClusterConfig> {
  return configIn(await readTextFile(path, LIMITS.yarnFileBytes), sitePath)
}

/** Heddle's YAML or JSON, or a YARN queue file with perhaps its yarn-site.xml. */
export async function configIn(file: TextFile, sitePath?: string): Promise<ClusterConfig> {
  if (isYarnFile(file.text)) return convertYarnFile(file, sitePath)
  if (sitePath) throw new Error(`--site goes with a YARN queue file, and ${file.name} is not one`)
  return parseConfig(file)
}

/** Converts a YARN queue file, and lists on standard error what was not carried over. */
export async function convertYarnFile(file: TextFile, sitePath?: string): Promise<ClusterConfig> {
  const site =
    sitePath === undefined ? undefined : await readTextFile(sitePath, LIMITS.yarnFileBytes)
  const { config, notes } = importYarn(file, site)
  process.stderr.write(
    formatNotes(notes)
      .map((line) => `${safe(line)}\n`)
      .join(''),
  )
  return config
}
