import { once } from 'node:events'
import { BlockList, createServer, isIP, isIPv6 } from 'node:net'

const SHORTEST_EXPOSED_TOKEN = 24

const LOOPBACK = new BlockList()
LOOPBACK.addSubnet('127.0.0.0', 8)
LOOPBACK.addAddress('::1', 'ipv6')

export function joinAddress(host: string, port: number): string {
  return isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`
}

/** Where this machine reaches a server that listens on `host`. */
export function localUrl(host: string, port: number): string {
  const reachable = { '0.0.0.0': '127.0.0.1', '::': '::1' }[host] ?? host
  return new URL(`http://${joinAddress(reachable, port)}`).origin
}

/** Whoever reads a token off the wire, or guesses the operator's, can run commands on every node. */
export function checkExposure(
  { host, allowPlainHttp }: { host: string; allowPlainHttp?: boolean },
  operatorToken: string | undefined,
): void {
  if (!isIP(host)) throw new Error(`--host takes an IP address such as 127.0.0.1, not "${host}"`)
  if (LOOPBACK.check(host, isIPv6(host) ? 'ipv6' : 'ipv4')) return
  if (!allowPlainHttp) {
    throw new Error(
      `refusing to serve on ${host} without TLS, as tokens would cross the network in the clear. Keep 127.0.0.1 and put a TLS proxy in front, or add --allow-plain-http if you trust the network`,
    )
  }
  if (operatorToken && operatorToken.length < SHORTEST_EXPOSED_TOKEN) {
    throw new Error(
      `refusing to serve on ${host} with an operator's token of under ${SHORTEST_EXPOSED_TOKEN} characters: unset HEDDLE_OPERATOR_TOKEN, or make one with "openssl rand -hex 32"`,
    )
  }
}

const LISTEN_FAULTS: Record<string, string> = {
  EADDRINUSE: 'the port is in use. Stop what has it, or give another --port',
  EACCES: 'this user may not use the port. Give a --port above 1023',
  EADDRNOTAVAIL: 'this machine does not have that address. Give another --host',
}

/** workerd reports these faults with a stack trace, so try the address first. */
export async function checkCanListen(host: string, port: number): Promise<void> {
  const probe = createServer((socket) => socket.destroy()).listen(port, host)
  try {
    await once(probe, 'listening')
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException
    throw new Error(
      `cannot listen on ${joinAddress(host, port)}: ${LISTEN_FAULTS[code] ?? message}`,
    )
  }
  await once(probe.close(), 'close')
}
