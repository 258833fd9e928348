import { existsSync } from 'node:fs'
import { basename, resolve } from 'node:path'
import type { Job, SubmitRequest } from '../../protocol/apps.ts'
import type { Affinity, AskTerms } from '../../protocol/asks.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { resourcesOf } from '../options.ts'
import type { RunOptions } from './flags.ts'

export type JobRequest = SubmitRequest & { job: Job }

/** The job that `heddle run`'s flags describe. */
export function requestOf(command: string[], options: RunOptions): JobRequest {
  refuseIdleFlags(options)
  const { name, queue, priority, user, askOrder, parallel, retries, retryDelay, after } = options
  const { signal, grace, lostAfter, master } = options
  const { PATH } = process.env
  return {
    name: name ?? nameFor(command),
    queue,
    priority,
    user,
    askOrder,
    job: {
      launch: {
        command,
        env: { ...(PATH && { PATH }), ...options.env },
        cwd: options.upload ? undefined : resolve(options.cwd ?? '.'),
        ports: options.port,
        outputs: options.output,
      },
      resources: resourcesOf(options),
      tasks: options.gang ?? options.array,
      gang: options.gang === undefined ? undefined : true,
      maxRuntime: options.time,
      ...{ parallel, retries, retryDelay, after, signal, grace, lostAfter, master },
      ...placementOf(options),
    },
  }
}

/** A flag that would do nothing is a sign that the user meant something else. */
function refuseIdleFlags(options: RunOptions): void {
  const needs: [isIdle: unknown, message: string][] = [
    [options.parallel && !options.array, '--parallel needs --array'],
    [options.sameRack && !options.gang, '--same-rack needs --gang'],
    [options.askOrder && !options.master, '--ask-order needs --master'],
    [options.retryDelay && !options.retries, '--retry-delay needs --retries'],
    [options.prefer && !options.node && !options.rack, '--prefer needs --node or --rack'],
  ]
  for (const [isIdle, message] of needs) if (isIdle) throw new Error(message)
}

/** Others see the name, so it holds no argument but a script's own. */
function nameFor([program = '', script = '']: string[]): string {
  const isScript = /\.(py|sh|[cm]?[jt]s|R|jl|rb|pl)$/.test(script) && existsSync(script)
  // A whole shell line, or NAME=VALUE, is often typed in the program's place.
  const word = existsSync(program) ? program : program.replace(/[\s=].*/s, '')
  return basename(isScript ? script : word).slice(0, LIMITS.idLength) || 'job'
}

function placementOf(options: RunOptions): AskTerms {
  const { label: labels, node: nodes, rack: racks, perNode, perRack, spread, sameRack } = options
  const ownTag = `job-${Math.random().toString(36).slice(2)}`
  const tags = [...(options.tag ?? []), ...(perNode || perRack ? [ownTag] : [])]
  const affinity: Affinity[] = [
    ...(options.near ?? []).map((tag) => ({ tag, min: 1 })),
    ...(options.awayFrom ?? []).map((tag) => ({ tag, max: tags.includes(tag) ? 1 : 0 })),
  ]
  if (perNode) affinity.push({ tag: ownTag, max: perNode })
  if (perRack) affinity.push({ tag: ownTag, scope: 'rack', max: perRack })
  return {
    labels,
    locality: nodes || racks ? { nodes, racks, required: !options.prefer } : undefined,
    tags: tags.length > 0 ? tags : undefined,
    affinity: affinity.length > 0 ? affinity : undefined,
    spread,
    sameRack,
  }
}
