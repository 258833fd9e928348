import { timingSafeEqual } from 'node:crypto'
import { expect, test } from 'vitest'
import { sign } from '../../src/protocol/tokens.ts'
import { authenticate } from '../../src/worker/auth/authenticate.ts'

// Only Workers have it there. No local runtime changes its secrets without a restart.
Object.assign(crypto.subtle, { timingSafeEqual })

test('an isolate that outlives a signing key forgets the tokens that it signed', () => {
  const [oldKey, newKey] = ['a'.repeat(32), 'b'.repeat(32)]
  const token = sign('heddle', { role: 'admin', tenant: 't', user: 'ann' }, oldKey)
  const env = { HEDDLE_OPERATOR_TOKEN: 'operator', HEDDLE_SIGNING_KEY: newKey }
  expect(authenticate(token, { ...env, HEDDLE_PREVIOUS_SIGNING_KEYS: oldKey }).user).toBe('ann')
  expect(() => authenticate(token, env)).toThrow(/did not issue/)
})
