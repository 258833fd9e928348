import { once } from 'node:events'
import { type AddressInfo, createServer } from 'node:net'

type PortsByName = Record<string, number>

/** Hands out free ports. One stays free until its task binds it, so those handed out are remembered. */
export class Ports {
  readonly #held = new Set<number>()

  async pick(names: string[]): Promise<PortsByName> {
    const ports = new Map<string, number>()
    for (const name of names) {
      while (!ports.has(name)) {
        const server = createServer().listen(0, '127.0.0.1')
        await once(server, 'listening')
        const { port } = server.address() as AddressInfo
        await once(server.close(), 'close')
        if (this.#held.has(port)) continue
        this.#held.add(port)
        ports.set(name, port)
      }
    }
    return Object.fromEntries(ports)
  }

  hold(ports: PortsByName = {}): void {
    for (const port of Object.values(ports)) this.#held.add(port)
  }

  release(ports: PortsByName = {}): void {
    for (const port of Object.values(ports)) this.#held.delete(port)
  }
}
