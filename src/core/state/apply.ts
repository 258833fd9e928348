import { applyAppFact } from './apply-apps.ts'
import { applyAskFact } from './apply-asks.ts'
import { applyClusterFact } from './apply-cluster.ts'
import { applyContainerFact, applyFinished, applyGranted } from './apply-containers.ts'
import { applyNodeFact } from './apply-nodes.ts'
import { applyResizeFact } from './apply-resizes.ts'
import { applySnapshotFact } from './apply-snapshot.ts'
import type { Cluster } from './cluster.ts'
import type { Fact } from './facts.ts'

/** Makes a decision so: the fact is applied now, and returned for the service to store. */
export function record(cluster: Cluster, fact: Fact): void {
  cluster.facts.push(fact)
  apply(cluster, fact)
}

/** The only way that stored state changes, both live and in recovery. It decides nothing. */
export function apply(cluster: Cluster, fact: Fact): void {
  switch (fact[0]) {
    case 'granted':
      applyGranted(cluster, fact)
      break
    case 'finished':
      applyFinished(cluster, fact[1], fact[2])
      break
    case 'sequenced':
    case 'acked':
    case 'submitted':
    case 'appChanged':
    case 'appRemoved':
    case 'rejected':
    case 'jobChanged':
    case 'retryAdded':
    case 'retryTaken':
      applyAppFact(cluster, fact)
      break
    case 'asked':
    case 'askChanged':
    case 'askShelved':
    case 'increaseEnded':
    case 'passed':
    case 'held':
    case 'holdDropped':
      applyAskFact(cluster, fact)
      break
    case 'nodeJoined':
    case 'nodeChanged':
    case 'nodeRemoved':
    case 'nodeAcked':
    case 'toldToStop':
      applyNodeFact(cluster, fact)
      break
    case 'increased':
    case 'decreased':
    case 'rolledBack':
    case 'redeemed':
    case 'confirmed':
    case 'toldSize':
      applyResizeFact(cluster, fact)
      break
    case 'configured':
    case 'counters':
    case 'resumed':
    case 'seen':
      applyClusterFact(cluster, fact)
      break
    case 'node':
    case 'app':
    case 'containers':
    case 'container':
    case 'appEvents':
    case 'nodeOrders':
    case 'pastUse':
      applySnapshotFact(cluster, fact)
      break
    default:
      applyContainerFact(cluster, fact)
  }
}
