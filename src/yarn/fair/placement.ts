import type { PlacementRule } from '../../protocol/config.ts'
import { suggestion } from '../../protocol/suggestion.ts'
import { shortQueue } from '../../protocol/words.ts'
import { addChild, type Draft, descend, newDraft } from '../draft.ts'
import type { Element } from '../files/xml.ts'
import { type Notes, quote, refusal } from '../notes.ts'
import type { Settings } from '../settings.ts'
import { compact, toPath } from '../values.ts'

const TARGETS = new Map([
  ['specified', '{queue}'],
  ['user', '{user}'],
  ['primaryGroup', '{group}'],
  ['secondaryGroupExistingQueue', '{secondaryGroup}'],
])
const RULE_NAMES = [...TARGETS.keys(), 'nestedUserQueue', 'default', 'reject']

/** `path` starts below root, and is undefined in a rule that rejects. */
interface Rule {
  path: string | undefined
  create: boolean
  /** In a nested rule whose inner rule may not make the parent. */
  mustFindParent?: boolean
  source?: Element
}

function readRule(element: Element, notes: Notes): Rule {
  const { name = '', create: createText = 'true', queue, ...unknown } = element.attributes
  const source = { ...element, key: `rule ${name}` }
  const create = createText.trim().toLowerCase() !== 'false'
  for (const key of Object.keys(queue && name !== 'default' ? { queue, ...unknown } : unknown)) {
    notes.add(
      source,
      'ignored',
      `it has no attribute ${key}${key === 'queue' ? '' : suggestion(key, ['create', 'queue'])}`,
    )
  }
  if (name === 'reject') return { path: undefined, create, source }
  if (name === 'default') return { path: shortQueue(queue?.trim() || 'default'), create, source }
  if (name === 'nestedUserQueue') {
    const inner = element.children.at(-1)
    const parent = inner && readRule(inner, notes)
    if (!parent?.path)
      throw refusal(element, 'nestedUserQueue needs a rule inside it that gives the parent queue')
    return { path: `${parent.path}.{user}`, create, mustFindParent: !parent.create, source }
  }
  const path = TARGETS.get(name)
  if (path) return { path, create: create && name !== 'secondaryGroupExistingQueue', source }
  throw refusal(element, `there is no placement rule ${quote(name)}${suggestion(name, RULE_NAMES)}`)
}

function readRules(policy: Element | undefined, settings: Settings): Rule[] {
  const { notes } = settings
  const keys = ['allow-undeclared-pools', 'user-as-default-queue'].map(
    (name) => `yarn.scheduler.fair.${name}`,
  )
  if (policy?.children.length === 0) throw refusal(policy, '<queuePlacementPolicy> has no rules')
  const elements = policy?.children.filter((element) => {
    const reason = `a rule is written <rule name="${element.key}"/>`
    if (element.key !== 'rule')
      notes.add({ ...element, key: `<${element.key}>` }, 'ignored', reason)
    return element.key === 'rule'
  })
  if (elements?.length) {
    for (const setting of keys.flatMap((key) => settings.take(key) ?? [])) {
      notes.add(setting, 'ignored', '<queuePlacementPolicy> takes its place')
    }
    return elements.map((element) => readRule(element, notes))
  }
  const [create = true, isByUser = true] = keys.map((key) => settings.flag(key))
  return [
    { path: '{queue}', create },
    ...(isByUser ? [{ path: '{user}', create }] : []),
    ...(isByUser && create ? [] : [{ path: 'default', create: true }]),
  ]
}

function addTemplate(parent: Draft): Draft {
  parent.template ??= newDraft('*', parent, parent)
  return parent.template
}

/** Adds the queues and templates that a rule may need. False if it can never place an app. */
function provideFor(root: Draft, rule: Rule, notes: Notes): boolean {
  const { path = '', create, mustFindParent, source } = rule
  const parts = path.split('.')
  let parents = [root]
  for (const [index, part] of parts.entries()) {
    const isLast = index === parts.length - 1
    const mayMake = create && (isLast || !mustFindParent)
    if (part === '{queue}') {
      parents = descend(root).filter(
        (one) => one === root || one.children.length > 0 || one.template,
      )
      if (mayMake && isLast) parents.forEach(addTemplate)
    } else if (part.startsWith('{')) {
      const declared = parents.flatMap(({ children }) =>
        children.filter((one) => one.children.length > 0),
      )
      parents = [...declared, ...(mayMake ? parents.map(addTemplate) : [])]
    } else {
      const [parent = root] = parents
      const child = parent.children.find(({ name }) => name === part)
      if (!child && !mayMake) return false
      parents = [child ?? addChild(parent, part, source ?? root, notes)]
    }
  }
  return true
}

/** Whether every app that meets the rule ends there. */
function isFinal({ path, create }: Rule): boolean {
  return (
    path === undefined || !path.includes('{') || (create && /^(\{user\}|\{group\})$/.test(path))
  )
}

export function readPlacement(
  root: Draft,
  policy: Element | undefined,
  settings: Settings,
): PlacementRule[] {
  const { notes } = settings
  const placement: PlacementRule[] = []
  // YARN's rules also move an app that names its queue, until one lets it have any name.
  let override: true | undefined = true
  let hasEnded = false
  for (const rule of readRules(policy, settings)) {
    const { path, create, source = root } = rule
    if (hasEnded) notes.add(source, 'ignored', 'no app gets past the rules before it')
    else if (path === undefined) placement.push({ reject: true, override })
    else if (!provideFor(root, rule, notes)) {
      notes.add(source, 'ignored', 'its queue does not exist, and it may not make it')
      continue
    } else if (path === '{queue}' && create) override = undefined
    else
      placement.push({
        queue: toPath(path),
        create: create || !path.includes('{') ? undefined : false,
        override,
      })
    hasEnded ||= isFinal(rule)
  }
  if (!hasEnded) placement.push({ reject: true, override })
  return placement.map((rule) => compact(rule) ?? {})
}
