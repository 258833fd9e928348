import { ClusterConfig } from '../protocol/config.ts'
import { LIMITS } from '../protocol/limits.ts'
import { describeIssues } from '../protocol/problems.ts'
import { convertCapacity } from './capacity/convert.ts'
import { rejectDeadEnds } from './dead-ends.ts'
import { descend } from './draft.ts'
import { convertFair } from './fair/convert.ts'
import { jsonProperties, type Property, textProperties, xmlProperties } from './files/properties.ts'
import { type Element, parseXml, type YarnFile } from './files/xml.ts'
import { fitGuarantees } from './fit.ts'
import { noteLeftovers } from './leftovers.ts'
import { type Note, Notes, refusal } from './notes.ts'
import { Settings } from './settings.ts'
import { readSite } from './site.ts'
import { compact } from './values.ts'
import { writeTree } from './write.ts'

/** Tells YARN's queue files from Heddle's own YAML or JSON, by their content. */
export function isYarnFile(text: string): boolean {
  const start = text.trimStart()
  if (start.startsWith('<')) return true
  if (start.startsWith('{')) return /"property"\s*:\s*\[/.test(start)
  return /^[ \t]*yarn\.scheduler\.[\w.-]+[ \t]*=/m.test(start)
}

function read(file: YarnFile, notes: Notes): { properties: Property[]; allocations?: Element } {
  const place = { file: file.name }
  if (file.text.length > LIMITS.yarnFileBytes) {
    throw refusal(place, `the file is over ${LIMITS.yarnFileBytes / 2 ** 20} MiB`)
  }
  const first = file.text.trimStart().charAt(0)
  if (first === '') throw refusal(place, 'the file is empty')
  if (first === '{' || first === '[') return { properties: jsonProperties(file) }
  if (first !== '<') return { properties: textProperties(file) }
  const document = parseXml(file)
  if (document.key === 'allocations') return { properties: [], allocations: document }
  if (document.key === 'configuration') return { properties: xmlProperties(document, notes) }
  throw refusal(document, `expected <configuration> or <allocations>, found <${document.key}>`)
}

/**
 * Converts the queue file of either scheduler, with the cluster's yarn-site.xml if there is one.
 * `notes` accounts for every setting that was not carried over as it stood.
 */
export function importYarn(
  file: YarnFile,
  siteFile?: YarnFile,
): { config: ClusterConfig; notes: Note[] } {
  const notes = new Notes()
  const { properties, allocations } = read(file, notes)
  const fromSite = siteFile && read(siteFile, notes)
  if (fromSite?.allocations)
    throw refusal(fromSite.allocations, 'expected a yarn-site.xml, found a queue file')
  const settings = new Settings([...(fromSite?.properties ?? []), ...properties], notes)
  const scheduler = allocations ? 'fair' : 'capacity'
  const site = readSite(settings, scheduler, siteFile !== undefined)
  const { root, cluster } = allocations
    ? convertFair(allocations, settings, site)
    : convertCapacity(settings, file.name, site)
  fitGuarantees(root, notes)
  cluster.placement &&= rejectDeadEnds(cluster.placement, root, notes)
  for (const queue of descend(root).filter(({ template }) => template?.template)) {
    notes.add(queue, 'changed', 'the queues that it makes on demand are all parents, never leaves')
  }
  noteLeftovers(settings, root, scheduler)
  if (!siteFile) {
    const reason =
      'without --site, preemption is off, as it is by default in YARN, and sizes are neither rounded nor capped'
    notes.add({ file: file.name, key: '(no yarn-site.xml)' }, 'changed', reason)
  }
  const { queues, template, ...atRoot } = writeTree(root)
  const preemption = compact({ ...atRoot.preemption, ...cluster.preemption })
  const { placement, ...wide } = { ...atRoot, ...cluster, preemption, ...site.cluster }
  const config = compact({ ...wide, queues, template, placement }) ?? {}
  const { error } = ClusterConfig.safeParse(config)
  if (error) throw refusal({ file: file.name }, `Heddle cannot hold it: ${describeIssues(error)}`)
  return { config, notes: notes.list }
}
