import type { Context } from 'hono'
import type { z } from 'zod'
import type { Env } from '../objects/env.ts'
import type { Caller } from '../protocol/tokens.ts'
import type { Rule } from './auth/rules.ts'

export const CLUSTER_PATH = '/v1/clusters/{cluster}'
export const APP_PATH = `${CLUSTER_PATH}/apps/{app}`
export const NODE_PATH = `${CLUSTER_PATH}/nodes/{node}`

export interface AppEnv {
  Bindings: Env
  Variables: { caller: Caller; requestId: string }
}
export type AppContext = Context<AppEnv>

/** One description gives a route its checks and its entry in the OpenAPI document. */
export interface RouteSpec<Path extends string = string, Query = unknown, Body = unknown> {
  method: 'get' | 'put' | 'post' | 'patch' | 'delete'
  path: Path
  summary: string
  description?: string
  tag: string
  allow: Rule
  /** Also takes the token as a Basic password. */
  basic?: true
  /** Opens a WebSocket, and so also takes the token as a subprotocol. */
  socket?: true
  /** Sent all day by nodes or app masters, so its success is not logged. */
  routine?: true
  /** Left out of the OpenAPI document. */
  hidden?: true
  query?: z.ZodType<Query> & z.ZodObject
  headers?: z.ZodObject
  body?: z.ZodType<Body>
  /** The media type of a body that the handler reads itself; `body` then only describes it. */
  consumes?: string
  reply?: z.ZodType
  /** Of success; 200 if left out. */
  status?: number | number[]
  /** Media types of the reply besides the JSON of `reply`. */
  produces?: string[]
}

type ParamsOf<Path> = Path extends `${string}{${infer Name}}${infer Rest}`
  ? Name | ParamsOf<Rest>
  : never

export interface RouteInput<Path = string, Query = unknown, Body = unknown> {
  params: Record<ParamsOf<Path>, string>
  query: Query
  body: Body
}

export interface Route extends RouteSpec {
  handle(c: AppContext, input: RouteInput): Response | Promise<Response>
}

/** The handler runs once the caller is allowed and the input is valid. It may throw a `Refusal`. */
export function route<const Path extends string, Query = undefined, Body = undefined>(
  spec: RouteSpec<Path, Query, Body>,
  handle: (c: AppContext, input: RouteInput<Path, Query, Body>) => Response | Promise<Response>,
): Route {
  return { ...spec, handle }
}
