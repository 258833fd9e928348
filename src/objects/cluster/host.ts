import type { Command, CommandType, Reply } from '../../core/commands.ts'
import {
  type Cluster,
  handle,
  nextDeadlineMs,
  type Observer,
  type Steps,
} from '../../core/index.ts'
import { refusalFor } from '../../protocol/answer.ts'
import { LIMITS } from '../../protocol/limits.ts'
import { Refusal } from '../../protocol/problems.ts'
import type { Caller } from '../../protocol/tokens.ts'
import type { Access } from '../access/access.ts'
import { History } from '../history/index.ts'
import { Alarm } from './alarm.ts'
import { Compactor } from './compactor.ts'
import { Journal } from './journal.ts'
import { recover } from './recovery.ts'
import { Sockets } from './sockets.ts'
import type { Store } from './storage/store.ts'
import { refuseIfReplaced } from './target.ts'
import { Timer } from './timer.ts'
import { Waiters } from './waiters.ts'
import { COMMIT_KEY, Waker } from './waking.ts'

/** How long acknowledgements wait for another write to carry them. */
const LAZY_COMMIT_MS = 1000
const WORK_PER_TURN = 20_000

/**
 * A cluster in memory. It runs commands on the core, and sees that their facts are written before
 * anyone hears of them. After a failure it is discarded, and the next call recovers another.
 */
export class Host {
  readonly cluster: Cluster
  readonly store: Store
  readonly access: Access
  readonly history: History
  readonly journal: Journal
  readonly sockets: Sockets
  readonly alarm: Alarm
  readonly waiters = new Waiters()
  isDiscarded = false
  readonly #storage: DurableObjectStorage
  readonly #compactor: Compactor
  readonly #waker = new Waker(this)
  readonly #commitTimer = new Timer(() => this.#inBackground(() => this.commit()))
  readonly #compactTimer = new Timer(() => this.#inBackground(() => this.#compact()))
  #lastWriter = ''

  constructor(state: DurableObjectState, access: Access, store: Store) {
    this.#storage = state.storage
    this.store = store
    this.access = access
    this.history = new History(this.sql)
    this.journal = new Journal(store)
    this.cluster = recover(store.log, this.history, this.#observer())
    this.#compactor = new Compactor(this.cluster, store)
    this.sockets = new Sockets(state, this)
    this.alarm = new Alarm(state.storage, store.meta, () => this.#inBackground(() => this.wake()))
  }

  get sql(): SqlStorage {
    return this.#storage.sql
  }

  /** Applies a command. Its facts are written by the next commit, which follows by itself. */
  run<Type extends CommandType>(command: Command<Type> & { type: Type }): Reply<Type> {
    this.refuseIfDiscarded()
    const nowMs = Date.now()
    try {
      this.history.advance(nowMs)
      const result = handle(this.cluster, command, nowMs)
      this.journal.add(result, nowMs)
      // A timer of no length fires once the calls that have already arrived have had their turn.
      if (this.journal.isUrgent) this.#commitTimer.by(nowMs)
      else if (!this.journal.isEmpty) this.#commitTimer.by(nowMs + LAZY_COMMIT_MS)
      if (!this.journal.isUrgent) this.alarm.follow(nextDeadlineMs(this.cluster), nowMs)
      return result.reply
    } catch (error) {
      if (!(error instanceof Refusal)) this.discard()
      throw error
    }
  }

  /** Acts on the deadlines that are due. Every call starts with this, as an alarm may be late. */
  catchUp(): void {
    this.#tickIfDue({ isBeforeCall: true })
  }

  /** For the alarm's timer. Only this carries a cut pass on. */
  wake(): void {
    this.#tickIfDue({ isBeforeCall: false })
    this.commit()
  }

  /** A caller who writes twice with nobody in between is alone, and has no commit to share. */
  commitIfAlone(writer: string): void {
    if (!this.journal.isUrgent) return
    const isAlone = writer === this.#lastWriter && !this.journal.isShared
    this.#lastWriter = writer
    if (isAlone || this.journal.isFull) this.#inBackground(() => this.commit())
  }

  /** Wakes the calls that have news, writes every fact as one row, and only then replies. */
  commit(): void {
    this.refuseIfDiscarded()
    try {
      this.#waker.wakeSome()
      this.#commitTimer.stop()
      const isWriting = !this.journal.isEmpty
      if (isWriting) this.#storage.transactionSync(() => this.#write())
      const nowMs = Date.now()
      this.alarm.follow(nextDeadlineMs(this.cluster), nowMs)
      this.journal.tell()
      if (isWriting) this.waiters.wake(COMMIT_KEY)
      if (this.#waker.isUnfinished) this.#commitTimer.by(nowMs)
      if (this.#compactor.isDue) this.#compactTimer.by(nowMs)
    } catch (error) {
      this.discard()
      throw error
    }
  }

  /** Resolves after the next commit, or when the time is up. */
  nextCommit(caller: Caller, waitMs: number): Promise<void> {
    return this.waiters.until(COMMIT_KEY, waitMs, caller)
  }

  /** Why a caller who was let in may no longer hear anything, if that is so. */
  refusalOf(caller: Caller): Refusal | undefined {
    try {
      this.access.check(caller, Date.now())
      refuseIfReplaced(this.cluster, caller)
      return undefined
    } catch (error) {
      return refusalFor(error)
    }
  }

  /** Ends the waits and sockets of all whose tokens no longer hold. */
  async endRefusedCallers(): Promise<void> {
    this.waiters.refuse(({ caller }) => this.refusalOf(caller))
    await this.inTurns(this.sockets.closeRefused())
    this.commit()
  }

  /** Runs long work, and gives other callers a turn every few milliseconds. */
  async inTurns<Result>(steps: Steps<Result>): Promise<Result> {
    for (let work = 0; ; ) {
      const { done, value } = steps.next()
      if (done) return value
      work += value
      if (work < WORK_PER_TURN) continue
      work = 0
      await scheduler.wait(0)
      this.refuseIfDiscarded()
    }
  }

  refuseIfDiscarded(): void {
    if (this.isDiscarded) throw restarting()
  }

  /** At the platform's own limit every write would fail, even those that free room. */
  refuseIfStorageIsFull(): void {
    if (this.sql.databaseSize <= LIMITS.storedBytes) return
    const detail = `the cluster stores over ${LIMITS.storedBytes / 2 ** 30} GiB: end apps that hold many launches or asks`
    throw new Refusal('clusterFull', detail)
  }

  /** Forgets all that is not written, and turns away those who wait. */
  discard(refusal: Refusal = restarting()): void {
    if (this.isDiscarded) return
    this.isDiscarded = true
    this.#commitTimer.stop()
    this.#compactTimer.stop()
    this.alarm.timer.stop()
    this.journal.abandon(refusal)
    this.waiters.refuse(() => refusal)
    // Recovery cannot tell who was still to be answered or turned away, so all must call again.
    if (this.#waker.isUnfinished) this.sockets.closeAll(refusal)
  }

  #tickIfDue({ isBeforeCall }: { isBeforeCall: boolean }): void {
    const nowMs = Date.now()
    if (this.alarm.isOverdue(nowMs)) {
      this.alarm.forget()
      this.run({ type: 'resume' })
    }
    if (nextDeadlineMs(this.cluster) > nowMs && !this.sockets.isReadingPings) return
    if (this.sockets.hearPings(nowMs)) this.run({ type: 'tick', isBeforeCall })
    else this.alarm.timer.by(nowMs)
  }

  #write(): void {
    this.journal.write()
    this.history.committed(this.store.log.lastCommit)
  }

  #compact(): void {
    this.commit()
    this.#storage.transactionSync(() => {
      if (this.#compactor.isDue) {
        this.history.save(this.store.log.lastCommit)
        this.#compactor.begin()
      } else this.#compactor.step()
    })
    if (this.#compactor.isRunning) this.#compactTimer.by(Date.now())
  }

  #inBackground(work: () => void): void {
    try {
      work()
    } catch (error) {
      refusalFor(error)
      this.discard()
    }
  }

  #observer(): Observer {
    const recorder = this.history.observer
    // Recovery ends by setting the cluster. What replayed facts call for was done when they were new.
    const isLive = (): boolean => this.cluster !== undefined
    return {
      appEvent: recorder.appEvent.bind(recorder),
      askWithdrawn: recorder.askWithdrawn.bind(recorder),
      appChanged: (app, change, atMs, fromQueuePath) => {
        recorder.appChanged(app, change, atMs, fromQueuePath)
        if (change === 'ended' && isLive()) this.journal.appEnded(app.id)
      },
      appRemoved: (view, atMs) => {
        recorder.appRemoved(view, atMs)
        if (isLive()) this.journal.appRemoved(view.id)
      },
      nodeChanged: (node, change, atMs) => {
        recorder.nodeChanged(node, change, atMs)
        if (change === 'lost' && isLive()) this.#waker.noteLost(node.id)
      },
    }
  }
}

function restarting(): Refusal {
  return new Refusal('unavailable', 'the cluster is recovering from storage: repeat the call')
}
