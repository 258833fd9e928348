import { execFile } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { stringify } from 'smol-toml'
import { beforeAll, expect, test } from 'vitest'
import { chunk, MAIN, startWork, useService } from '../tenants/support.ts'

const service = useService()

const EXAMPLES = process.env.SCHEMATHESIS_EXAMPLES ?? '20'
const CHECKS = [
  'not_a_server_error',
  'status_code_conformance',
  'content_type_conformance',
  'response_headers_conformance',
  'response_schema_conformance',
]

// Schemathesis cannot write gzip or lines of JSON, and the service takes any bytes as either.
beforeAll(async () => {
  const document = await service.holder().ok('GET', '/openapi.json')
  for (const { requestBody } of Object.values(document.paths).flatMap(Object.values)) {
    if (!requestBody || requestBody.content['application/json']) continue
    requestBody.content = { 'application/octet-stream': Object.values(requestBody.content)[0] }
  }
  writeFileSync(join(service.server.dataDir, 'openapi.json'), JSON.stringify(document))
})

/** Runs in the server's throwaway folder, where it finds its settings and leaves its caches. */
async function schemathesis(token, parameters, ...filters) {
  const { dataDir: cwd, url } = service.server
  const settings = join(cwd, `${crypto.randomUUID()}.toml`)
  writeFileSync(settings, stringify({ parameters, headers: { Authorization: `Bearer ${token}` } }))
  const args = [
    ...['--config-file', settings, 'run', 'openapi.json', '--url', url, '--checks', CHECKS.join()],
    ...['--phases', 'fuzzing', '--max-examples', EXAMPLES, '--seed', '1', '--no-shrink'],
    ...['--generation-database', 'none', '--suppress-health-check', 'all', '--max-redirects', '0'],
  ]
  const { stdout, code } = await promisify(execFile)('schemathesis', [...args, ...filters], {
    cwd,
  }).catch((failure) => failure)
  expect(code ?? 0, stdout).toBe(0)
  expect(stdout).toMatch(/[1-9]\d* generated, [1-9]\d* passed/)
}

/** Made-up ids would all get 404, so paths name a real cluster, node, app and container. */
async function busyTenant() {
  const { admin, app, node, container } = await startWork(await service.tenant())
  await node.ok('POST', `${MAIN}/nodes/n1/logs`, { chunks: [chunk(container, 'hello')] })
  await node.ok('PUT', `${MAIN}/nodes/n1/containers/${container}/output`, new Uint8Array(8))
  const ended = await admin.submit()
  await admin.ok('DELETE', `${MAIN}/apps/${ended.id}`)
  const path = {
    cluster: 'main',
    node: 'n1',
    app: app.id,
    container,
    tenant: admin.id,
    path: 'default',
  }
  const named = Object.entries(path).map(([name, value]) => [`path.${name}`, value])
  return {
    admin,
    parameters: { ...Object.fromEntries(named), 'query.waitMs': 0, 'body.waitMs': 0 },
  }
}

test('reads give no 5xx and no reply outside the schema', async () => {
  const { admin, parameters } = await busyTenant()
  await schemathesis(admin.token, parameters, '--include-method', 'GET')
})

test('nor do changes', async () => {
  const { admin, parameters } = await busyTenant()
  // These would end the app or the cluster under the other calls.
  const endings = ['--exclude-method', 'DELETE', '--exclude-path-regex', '/finish$']
  await schemathesis(admin.token, parameters, '--exclude-method', 'GET', ...endings)
  const { 'path.cluster': cluster } = parameters
  await schemathesis(
    admin.token,
    parameters,
    '--include-name-regex',
    '/finish$|^DELETE .*/(apps|nodes|uploads|tokens)/',
  )
  expect(await admin.ok('GET', `/v1/clusters/${cluster}/check`)).toEqual({
    ok: true,
    violations: [],
  })
  await schemathesis(admin.token, {}, '--include-name', 'DELETE /v1/clusters/{cluster}')
})

test("nor do the operator's calls", async () => {
  const { admin } = await busyTenant()
  const parameters = { 'path.tenant': admin.id }
  await schemathesis(
    service.server.operatorToken,
    parameters,
    '--include-path-regex',
    '^/v1/tenants',
  )
})
