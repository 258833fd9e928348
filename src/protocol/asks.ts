import { z } from 'zod'
import { LIMITS } from './limits.ts'
import { ANY_KEY, Counter, Duration, dictionary, Id, Priority, ResourcesInput } from './scalars.ts'

// As `\x00`, since other readers of the OpenAPI document do not know `\0`.
const NUL = String.raw`\x00`

const Text = z
  .string()
  .max(LIMITS.launchTextLength)
  .regex(new RegExp(`^[^${NUL}]*$`), 'must not hold a NUL character')

export const Launch = z
  .strictObject({
    command: z.array(Text).min(1).max(LIMITS.launchArguments),
    env: dictionary(Text, {
      pattern: new RegExp(`^[^=${NUL}]{1,256}$`),
      rule: 'use 1 to 256 characters other than "="',
      most: LIMITS.launchArguments,
    }).optional(),
    cwd: Text.optional(),
    /** Names; the agent picks free numbers. */
    ports: z
      .array(z.string().regex(/^\w{1,64}$/, 'use letters, digits and "_"'))
      .max(LIMITS.launchPorts)
      .optional(),
    /** The id of an uploaded directory (a gzipped tar) to run in. */
    upload: Id.optional(),
    /** Paths to send back when the command ends. */
    outputs: z.array(Text).max(LIMITS.launchOutputs).optional(),
  })
  .meta({ id: 'Launch' })
export type Launch = z.infer<typeof Launch>

const Places = z.array(Id).max(LIMITS.nodesPerCall)
const LabelValue = z.string().max(LIMITS.idLength)

/** Bounds the containers with `tag` that share a node or rack with the new one. */
export const Affinity = z
  .strictObject({
    tag: Id,
    scope: z.enum(['node', 'rack']).optional(),
    /** Affinity: this many must be there already. */
    min: Counter.optional(),
    /** At most this many there, counting the new one if it has the tag. */
    max: Counter.optional(),
  })
  .refine(({ min, max }) => min !== undefined || max !== undefined, 'give "min" or "max"')
export type Affinity = z.infer<typeof Affinity>

/** Where and how containers run: the same for asks and jobs. */
export const AskTerms = z.strictObject({
  /** The node must carry each label, with the value or one of the values. */
  labels: dictionary(z.union([LabelValue, z.array(LabelValue).min(1).max(LIMITS.labels)]), {
    ...ANY_KEY,
    most: LIMITS.labels,
  }).optional(),
  /** Preferred places, given up after the cluster's `locality` delays unless `required`. */
  locality: z
    .strictObject({
      nodes: Places.optional(),
      racks: Places.optional(),
      required: z.boolean().optional(),
    })
    .optional(),
  tags: z.array(Id).max(LIMITS.tags).optional(),
  affinity: z.array(Affinity).max(LIMITS.tags).optional(),
  /** Take the emptiest node, not the fullest. */
  spread: z.boolean().optional(),
  gang: z.boolean().optional(),
  /** Keeps a gang within one rack. */
  sameRack: z.boolean().optional(),
  /** Counted from the grant, and enforced. */
  maxRuntime: Duration.optional(),
  lostAfter: Duration.optional(),
  master: z.boolean().optional(),
  /** Sent to the process when a preemption, drain or time limit is announced. */
  signal: z.enum(['SIGTERM', 'SIGINT', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2']).optional(),
  /** From that warning to the stop; capped by the queue's `maxGrace`. */
  grace: Duration.optional(),
})
export type AskTerms = z.infer<typeof AskTerms>

export const AskInput = AskTerms.extend({
  id: Id,
  /** The total wanted over the ask's life. A new ask that leaves it out wants one. */
  count: Counter.max(LIMITS.askCount).optional(),
  resources: ResourcesInput.optional(),
  priority: Priority.optional(),
  launch: Launch.optional(),
}).meta({ id: 'Ask' })
export type AskInput = z.infer<typeof AskInput>

export const AskStatus = z.object({ id: z.string(), count: z.int(), granted: z.int() })
export type AskStatus = z.infer<typeof AskStatus>
