import type { AuditEntry } from '../../protocol/history.ts'
import { type Caller, tokenIdOf } from '../../protocol/tokens.ts'
import type { Host } from './host.ts'

type Change = Pick<AuditEntry, 'action' | 'target' | 'detail' | 'requestId'>

/** Commits the change first, so that the trail never tells of one that failed. */
export function audit(host: Host, caller: Caller, change: Change): void {
  host.commit()
  host.history.audit.record({
    at: Date.now(),
    by: caller.user,
    token: tokenIdOf(caller),
    ...change,
  })
}
