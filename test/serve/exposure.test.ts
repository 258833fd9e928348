import { expect, test } from 'vitest'
import { checkExposure, localUrl } from '../../src/cli/serve/address.ts'

const STRONG = 'x'.repeat(64)

test.for(['127.0.0.1', '127.8.0.1', '::1'])('%s is safe with any token', (host) => {
  expect(() => checkExposure({ host }, 'weak')).not.toThrow()
})

test.for(['0.0.0.0', '::', '192.0.2.1'])('%s needs consent and a strong token', (host) => {
  expect(() => checkExposure({ host }, STRONG)).toThrow(/without TLS.*--allow-plain-http/)
  expect(() => checkExposure({ host, allowPlainHttp: true }, 'weak')).toThrow(/operator's token/)
  expect(() => checkExposure({ host, allowPlainHttp: true }, STRONG)).not.toThrow()
})

test.for(['*', '', '0', 'example.com'])('"%s" is no address, so it cannot be judged', (host) => {
  expect(() => checkExposure({ host, allowPlainHttp: true }, STRONG)).toThrow(/IP address/)
})

test('the local login of a server on every address names loopback', () => {
  expect(localUrl('0.0.0.0', 8787)).toBe('http://127.0.0.1:8787')
  expect(localUrl('::', 8787)).toBe('http://[::1]:8787')
})
