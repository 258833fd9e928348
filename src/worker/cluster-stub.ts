import type { ClusterObject } from '../objects/cluster/object.ts'
import type { Input, OperationName, Output } from '../objects/cluster/operations/index.ts'
import { type Answer, openAnswer } from '../protocol/answer.ts'
import { objectName } from '../protocol/tokens.ts'
import { jsonResponse } from './responses.ts'
import type { AppContext } from './route.ts'

/** An operation that takes nothing may be called with nothing. */
type InputList<Name extends OperationName> =
  undefined extends Input<Name>
    ? [input?: Input<Name>, status?: number]
    : [input: Input<Name>, status?: number]

/** The cluster that the path names, or else the token's. A stub may stay broken after a failure, so none is kept. */
export function clusterStub(
  c: AppContext,
  options?: DurableObjectNamespaceGetDurableObjectOptions,
): DurableObjectStub<ClusterObject> {
  const { tenant, cluster = 'default' } = c.get('caller')
  const name = objectName(tenant, c.req.param('cluster') ?? cluster)
  return c.env.CLUSTERS.getByName(name, options)
}

async function operate(c: AppContext, name: OperationName, input: unknown): Promise<string> {
  const text = JSON.stringify(input ?? {})
  return openAnswer(await clusterStub(c).operate(name, c.get('caller'), text, c.get('requestId')))
}

/** Runs an operation in the cluster's object, and gives its result. */
export async function callCluster<Name extends OperationName>(
  c: AppContext,
  name: Name,
  ...[input]: InputList<Name>
): Promise<Output<Name>> {
  return JSON.parse(await operate(c, name, input))
}

/** Runs an operation in the cluster's object, and passes its JSON on without parsing it. */
export async function relay<Name extends OperationName>(
  c: AppContext,
  name: Name,
  ...[input, status]: InputList<Name>
): Promise<Response> {
  return jsonResponse(c, await operate(c, name, input), status)
}

/** Passes on what the cluster's object sends as a stream. */
export function streamResponse(answer: ReadableStream | Answer, type: string): Response {
  const body = typeof answer === 'string' ? openAnswer(answer) : answer
  return new Response(body, { headers: { 'Content-Type': type } })
}
