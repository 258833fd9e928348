// For `npm install --global GIT_URL`, npm builds in a temporary clone. It hands --global down to
// that build, which replaces the half-made global folder with a link to the clone, and the clone is
// then deleted. This puts back what npm expects there: a folder that holds the dependencies.
import { cpSync, existsSync, readFileSync, realpathSync, unlinkSync } from 'node:fs'
import { join } from 'node:path'

const { _PACOTE_NO_PREPARE_: gitUrl, npm_config_global_prefix: prefix = '' } = process.env
const installed = join(prefix, 'lib/node_modules/heddle')
if (gitUrl && existsSync(installed) && realpathSync(installed) === process.cwd()) {
  unlinkSync(installed)
  const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'))
  for (const [path, { dev }] of Object.entries(packages)) {
    if (path && !dev && existsSync(path)) cpSync(path, join(installed, path), { recursive: true })
  }
}
