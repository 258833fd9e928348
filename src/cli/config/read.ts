import type { ClusterConfig } from '../../protocol/config.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { isYarnFile } from '../../yarn/import.ts'
import { convertYarnFile } from '../commands/import.ts'
import { readTextFile } from '../text-file.ts'
import { parseConfig } from './parse.ts'

/** Reads Heddle's YAML or JSON, or a YARN queue file with perhaps its yarn-site.xml. */
export async function readConfigFile(path: string, sitePath?: string): Promise<ClusterConfig> {
  const file = await readTextFile(path, LIMITS.yarnFileBytes)
  if (isYarnFile(file.text)) return convertYarnFile(file, sitePath)
  if (sitePath) throw new Error(`--site goes with a YARN queue file, and ${file.name} is not one`)
  return parseConfig(file)
}
