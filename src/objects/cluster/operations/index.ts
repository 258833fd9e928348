import type { Caller } from '../../../protocol/tokens.ts'
import * as history from '../../history/operations.ts'
import { LOG_OPERATIONS } from '../../logs/gate.ts'
import type { Host } from '../host.ts'
import * as apps from './apps.ts'
import * as cluster from './cluster.ts'
import * as nodes from './nodes.ts'

/** A call on a cluster, with JSON in and out. What it ran is committed before its caller hears. */
export type Operation<Input = unknown> = (
  host: Host,
  caller: Caller,
  input: Input,
  requestId: string,
) => unknown

export const OPERATIONS = {
  ...cluster,
  ...nodes,
  ...apps,
  ...history,
  ...LOG_OPERATIONS,
} satisfies Record<string, Operation<never>>

type Operations = typeof OPERATIONS
export type OperationName = keyof Operations
export type Input<Name extends OperationName> =
  Parameters<Operations[Name]> extends [unknown, unknown, infer Given, ...unknown[]]
    ? Given
    : undefined
export type Output<Name extends OperationName> = Awaited<ReturnType<Operations[Name]>>
