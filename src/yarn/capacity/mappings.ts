import { z } from 'zod'
import type { PlacementRule } from '../../protocol/config.ts'
import { describeIssues } from '../../protocol/problems.ts'
import { suggestion } from '../../protocol/suggestion.ts'
import { type Draft, descend, isLeaf } from '../draft.ts'
import { badValue, quote, refusal, type Setting } from '../notes.ts'
import { CAPACITY } from '../settings.ts'
import { compact, splitList, toPath } from '../values.ts'
import type { CapacityTree } from './tree.ts'

const TARGETS = {
  specified: '%specified',
  defaultQueue: '%default',
  user: '%user',
  applicationName: '%application',
  primaryGroup: '%primary_group',
  primaryGroupUser: '%primary_group.%user',
  secondaryGroup: '%secondary_group',
  secondaryGroupUser: '%secondary_group.%user',
}

const VARIABLES: Record<string, string> = {
  '%specified': '{queue}',
  '%user': '{user}',
  '%application': '{name}',
  '%primary_group': '{group}',
  '%secondary_group': '{secondaryGroup}',
}

const LEGACY_TYPES = new Map<string | undefined, 'user' | 'group'>([
  ['u', 'user'],
  ['g', 'group'],
])

const JsonRule = z.strictObject({
  type: z.enum(['user', 'group', 'application']),
  matches: z.string().min(1),
  policy: z.enum([...Object.keys(TARGETS), 'reject', 'setDefaultQueue', 'custom']),
  parentQueue: z.string().optional(),
  customPlacement: z.string().optional(),
  value: z.string().optional(),
  create: z.boolean().optional(),
  fallbackResult: z.enum(['skip', 'reject', 'placeDefault']).optional(),
})
type Mapping = z.infer<typeof JsonRule> & { setting: Setting }

function readJsonMappings(setting: Setting): Mapping[] {
  let document: unknown
  try {
    document = JSON.parse(setting.value)
  } catch (error) {
    throw refusal(setting, `${setting.key} is not JSON: ${(error as Error).message}`)
  }
  const { data, error } = z.object({ rules: z.array(JsonRule) }).safeParse(document)
  if (error) throw refusal(setting, `${setting.key}: ${describeIssues(error)}`)
  return data.rules.map((rule) => ({ ...rule, setting }))
}

function readLegacyMappings(setting: Setting | undefined, isByName: boolean): Mapping[] {
  if (!setting) return []
  return splitList(setting.value).map((text) => {
    const parts = text.split(':').map((part) => part.trim())
    const [kind, who, target] = isByName ? ['name', ...parts] : parts
    const type = isByName ? 'application' : LEGACY_TYPES.get(kind)
    if (!type || !who || !target || parts.length !== (isByName ? 2 : 3)) {
      throw badValue(
        { ...setting, value: text },
        isByName ? 'name:queue' : 'u:user:queue or g:group:queue',
      )
    }
    const matches = who === '%user' || who === '%application' ? '*' : who
    return {
      type,
      matches,
      policy: 'custom',
      customPlacement: target,
      fallbackResult: 'placeDefault',
      setting,
    }
  })
}

/** Where a target may lead. YARN finds a queue by its last name alone; Heddle needs the path. */
function resolve(tree: CapacityTree, queues: Draft[], target: string): string[] {
  const [first = '', ...rest] = target.split('.')
  if (first === 'root' || first === '%specified') return [target]
  const starts = first.startsWith('%')
    ? queues
        .filter(({ children }) => children.some((child) => isLeaf(child) === (rest.length === 0)))
        .map(({ key }) => `${key}.${first}`)
    : queues.filter(({ name }) => name === first).map(({ key }) => key)
  const isMadeAtRoot = starts.length === 0 && tree.root.template
  return (isMadeAtRoot ? [`root.${first}`] : starts).map((start) => [start, ...rest].join('.'))
}

function targetOf({ policy, parentQueue, customPlacement = '' }: Mapping): string {
  if (policy === 'custom') return customPlacement
  const target = TARGETS[policy as keyof typeof TARGETS]
  return parentQueue && !/specified|default/.test(policy) ? `${parentQueue}.${target}` : target
}

function toRules(
  tree: CapacityTree,
  queues: Draft[],
  mapping: Mapping,
  fallback: string,
): PlacementRule[] {
  const target = targetOf(mapping).replace('%default', fallback)
  const stray = target.match(/%\w*/g)?.find((variable) => !VARIABLES[variable])
  if (stray) {
    const hint = suggestion(stray, Object.keys(VARIABLES))
    throw refusal(mapping.setting, `a mapping uses ${quote(stray)}, which is no variable${hint}`)
  }
  const paths = resolve(tree, queues, target)
  const leafAt = (path: string): boolean => queues.some((one) => one.key === path && isLeaf(one))
  const isFixed = !target.includes('%')
  const maker = (path: string): Draft | undefined =>
    queues.findLast((one) => one.template && path.startsWith(`${one.key}.`))
  if (
    isFixed &&
    mapping.policy === 'custom' &&
    !paths.some((path) => leafAt(path) || maker(path))
  ) {
    const hint = suggestion(
      target,
      queues.filter(isLeaf).flatMap(({ key, name }) => [key, name]),
    )
    throw refusal(
      mapping.setting,
      `a mapping leads to ${quote(target)}, which is no leaf queue${hint}`,
    )
  }
  const rules: PlacementRule[] = paths.map((path) => {
    const parent = maker(path)
    if (parent && path.slice(parent.key.length + 1).includes('.') && !leafAt(path)) {
      const next = path.slice(parent.key.length + 1).split('.')[0]
      const isDeclared = parent.children.some(({ name }) => name === next)
      if (mapping.create !== false && !isDeclared) tree.deepenTemplate(parent)
    }
    const queue = toPath(path.replace(/%\w+/g, (variable) => VARIABLES[variable] ?? variable))
    return { queue, create: mapping.create === false && !isFixed ? false : undefined }
  })
  if (isFixed && paths.some(leafAt)) return rules
  if (mapping.fallbackResult === 'reject') return [...rules, { reject: true }]
  if (mapping.fallbackResult !== 'placeDefault') return rules
  const [usual] = resolve(tree, queues, fallback)
  return [...rules, usual ? { queue: toPath(usual) } : { reject: true }]
}

export function readPlacement(tree: CapacityTree): PlacementRule[] | undefined {
  const { settings } = tree
  const take = (name: string): Setting | undefined => settings.take(name, [CAPACITY])
  const override = settings.flag('queue-mappings-override.enable', [CAPACITY]) || undefined
  const json = take('mapping-rule-format')?.value.trim() === 'json'
  const source = json ? take('mapping-rule-json') : undefined
  const mappings = json
    ? ((source && readJsonMappings(source)) ?? [])
    : [
        ...readLegacyMappings(take('queue-mappings'), false),
        ...readLegacyMappings(take('queue-placement-rules.app-name'), true),
      ]
  const queues = descend(tree.root).filter((queue) => !tree.isTemplate(queue))
  const rules: PlacementRule[] = []
  let fallback = 'default'
  for (const mapping of mappings) {
    const { type, matches, policy, setting } = mapping
    const isForAll = matches === '*' && type !== 'group'
    if (!isForAll && matches.includes('*')) {
      settings.notes.add(
        setting,
        'ignored',
        `the rule for ${quote(matches)} matches nobody: "*" is no pattern`,
      )
    } else if (policy === 'setDefaultQueue') {
      if (isForAll) fallback = mapping.value ?? fallback
      else
        settings.notes.add(
          setting,
          'unsupported',
          `setDefaultQueue for ${quote(matches)} alone is left out`,
        )
    } else {
      const match = isForAll ? {} : { [type === 'application' ? 'name' : type]: matches }
      const made =
        policy === 'reject' ? [{ reject: true } as const] : toRules(tree, queues, mapping, fallback)
      rules.push(...made.map((rule) => compact({ ...match, ...rule, override }) ?? {}))
    }
  }
  // YARN finds its default queue at any depth.
  const [usual] = resolve(tree, queues, 'default')
  if (usual && usual !== 'root.default') rules.push({ queue: toPath(usual) })
  return rules.length > 0 ? rules : undefined
}
