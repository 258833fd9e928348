import type { PlacementRule } from '../protocol/config.ts'
import { type Draft, isLeaf } from './draft.ts'
import type { Notes } from './notes.ts'
import { toName } from './values.ts'

function leadsToLeaf(root: Draft, path: string): boolean {
  let queue: Draft | undefined = root
  for (const name of path.split('.')) {
    queue = queue?.children.find((child) => toName(child.name) === name) ?? queue?.template
  }
  return queue !== undefined && isLeaf(queue) && !/^(root(\.|$)|$)/.test(path)
}

/** YARN loads a rule that leads to no leaf and fails its apps; Heddle would refuse the rule. */
export function rejectDeadEnds(rules: PlacementRule[], root: Draft, notes: Notes): PlacementRule[] {
  return rules.map((rule) => {
    const { queue, create: _, ...match } = rule
    if (queue === undefined || queue.includes('{') || leadsToLeaf(root, queue)) return rule
    const place = { file: root.file, key: `placement in ${queue}` }
    notes.add(place, 'changed', 'that is no leaf queue, so the rule rejects its apps')
    return { ...match, reject: true }
  })
}
