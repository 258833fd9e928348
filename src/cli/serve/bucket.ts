/** The flags that join workerd's own cluster mode, in which instances share a bucket. */
export interface BucketOptions {
  bucket?: string
  peerAddress?: string
  peerAdvertise?: string
}

/** Secrets that each instance made for itself would not match. */
const SHARED_SECRETS = ['HEDDLE_OPERATOR_TOKEN', 'HEDDLE_SIGNING_KEY', 'WORKERD_CLUSTER_KEY']

/** workerd's arguments for these flags; none for a server on its own. */
export function bucketArgs({ bucket, peerAddress, peerAdvertise }: BucketOptions): string[] {
  if (!bucket && !peerAddress && !peerAdvertise) return []
  if (!bucket?.startsWith('s3://') || !peerAddress) {
    throw new Error(
      'to serve from several machines, give both --bucket s3://BUCKET/PREFIX and --peer-address HOST:PORT',
    )
  }
  const missing = SHARED_SECRETS.filter((name) => !process.env[name]?.trim())
  if (missing.length > 0) {
    throw new Error(
      `with --bucket, set ${missing.join(', ')}, alike on every instance: make each with "openssl rand -hex 32"`,
    )
  }
  const args = ['--experimental', '--cluster-addr', peerAddress]
  return peerAdvertise ? [...args, '--cluster-advertise', peerAdvertise] : args
}
