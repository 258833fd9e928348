// Whatever a caller sends, each reader gives the right value or a refusal, and never fails itself.
import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { readMessage } from '../../src/objects/cluster/socket-messages.ts'
import { fromCell, readLines, toCell } from '../../src/objects/cluster/transfer/lines.ts'
import { openAnswer, refusalAnswer } from '../../src/protocol/answer.ts'
import * as apps from '../../src/protocol/apps.ts'
import * as config from '../../src/protocol/config.ts'
import * as history from '../../src/protocol/history.ts'
import { validate } from '../../src/protocol/json.ts'
import * as logs from '../../src/protocol/logs.ts'
import * as nodes from '../../src/protocol/nodes.ts'
import { Refusal } from '../../src/protocol/problems.ts'
import { socketProtocols, tokenInProtocols } from '../../src/protocol/socket.ts'
import * as tenants from '../../src/protocol/tenants.ts'
import { toAmount, toFraction, toMs } from '../../src/protocol/units.ts'
import * as views from '../../src/protocol/views.ts'

const anyText = fc.string({ unit: 'binary' })

function holds(arbitrary, check, numRuns = 200) {
  return fc.assert(
    fc.property(arbitrary, (value) => void check(value)),
    { seed: 1, numRuns },
  )
}

test('a quantity is the same in every spelling, and any other text is whole or NaN', async () => {
  const spelling = fc.tuple(fc.nat(10_000), fc.constantFrom('G', 'Gi', 'gb', ' GiB '))
  await holds(spelling, ([count, unit]) => {
    expect(toAmount('memory', count + unit)).toBe(count * 1024)
    expect(toAmount('cpu', count + unit)).toBeNaN()
    expect(toAmount('cpu', count / 1000)).toBe(count)
  })
  await holds(fc.oneof(anyText, fc.double(), fc.stringMatching(/^[\d.e-]+[kmgi]*$/)), (input) => {
    const amount = toAmount('memory', input)
    expect(Number.isNaN(amount) || (Number.isSafeInteger(amount) && amount >= 0)).toBe(true)
  })
})

test('a duration is the sum of its parts, and a percentage its hundredth', async () => {
  await holds(fc.tuple(fc.nat(999), fc.nat(999), fc.nat(999)), ([hours, minutes, ms]) => {
    expect(toMs(`${hours}h${minutes}m${ms}ms`)).toBe(hours * 3_600_000 + minutes * 60_000 + ms)
    expect([toMs(`${hours}`), toMs(`-${hours}h`)]).toEqual([Number.NaN, Number.NaN])
    expect([toFraction(` ${ms} %`), toFraction(`${ms}`)]).toEqual([ms / 100, undefined])
  })
})

test("a socket's message is parted from its id, or refused", async () => {
  await holds(fc.tuple(fc.integer(), fc.boolean(), fc.nat()), ([id, untilEvent, ack]) => {
    const message = readMessage(JSON.stringify({ id, untilEvent, ack }))
    expect(message).toEqual({ id, untilEvent, body: { ack }, length: expect.any(Number) })
  })
  const fields = fc.record({ id: fc.jsonValue(), untilEvent: fc.jsonValue() })
  await holds(fc.oneof(anyText, fc.json(), fields.map(JSON.stringify)), (text) => {
    const message = readMessage(text)
    if (message.refusal) expect(message.refusal.code).toBe('malformed')
    else expect(Number.isSafeInteger(message.id ?? 0)).toBe(true)
  })
})

test('a token is found among subprotocols, and a refusal crosses between objects whole', async () => {
  await holds(fc.stringMatching(/^[\w.~-]+$/), (token) => {
    expect(tokenInProtocols(socketProtocols(token).join(', '))).toBe(token)
  })
  await holds(anyText, (detail) => {
    const refusal = new Refusal('rateLimited', detail, { limit: 1 })
    expect(() => openAnswer(refusalAnswer(refusal))).toThrow(refusal)
  })
})

test("an export's lines and cells are the same however its bytes are cut", async () => {
  const cell = fc.oneof(
    anyText,
    fc.integer(),
    fc.uint8Array().map((bytes) => bytes.buffer),
  )
  const agrees = async (cells, pieceBytes) => {
    const bytes = Buffer.from(cells.map((one) => JSON.stringify(toCell(one))).join('\r\n'))
    const pieces = []
    for (let at = 0; at < bytes.length; at += pieceBytes)
      pieces.push(bytes.subarray(at, at + pieceBytes))
    const lines = await Array.fromAsync(readLines(ReadableStream.from(pieces).getReader()))
    expect(lines.map((line) => fromCell(JSON.parse(line)))).toEqual(cells)
  }
  await fc.assert(fc.asyncProperty(fc.array(cell), fc.integer({ min: 1, max: 40 }), agrees), {
    seed: 1,
  })
})

const schemas = Object.entries({
  ...apps,
  ...config,
  ...history,
  ...logs,
  ...nodes,
  ...tenants,
  ...views,
}).filter(([, schema]) => schema instanceof z.ZodObject)

test.each(schemas)('%s takes any JSON under its own keys, or refuses it', async (name, schema) => {
  const key = fc.constantFrom(...Object.keys(schema.shape), '__proto__', 'toString', 'valueOf')
  const value = fc.oneof(
    fc.jsonValue({ maxDepth: 3 }),
    fc.dictionary(key, fc.jsonValue({ maxDepth: 1 })),
  )
  const check = (body) => {
    try {
      validate(schema, JSON.parse(JSON.stringify(body)))
    } catch (error) {
      expect(error).toBeInstanceOf(Refusal)
    }
  }
  // Queries hold only text.
  await holds(
    fc.dictionary(key, name.endsWith('Query') ? anyText : value, { maxKeys: 3 }),
    check,
    25,
  )
})
