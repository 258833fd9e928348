/** The Worker's bundle, as far as the meter looks into it. cost.ts says where it lies. */
declare module 'built-worker' {
  export type Method = (...args: unknown[]) => unknown
  type Methods = Record<string, Method>

  export interface State {
    id: { name: string }
    storage: { sql: Methods; kv: Methods }
  }
  export interface Env {
    LOGS: { getByName(name: string): { expire(): Promise<void> } }
  }

  export class ClusterObject {
    ctx: State
    constructor(ctx: State, env: Env)
    alarm(): void
  }
  export const DirectoryObject: typeof ClusterObject
  export const TenantObject: typeof ClusterObject
  export const LogObject: typeof ClusterObject

  const worker: { fetch(request: Request, env: Env, ctx: unknown): Promise<Response> }
  export default worker
}
