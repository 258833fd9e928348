// For `npm install --global GIT_URL`, npm builds in a temporary clone. It hands --global down to
// that build, which links the clone into the global folder; npm then unpacks the package through
// the link, and deletes the clone. An empty folder in the link's place is what it expected.
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs'
import { join } from 'node:path'

const { _PACOTE_NO_PREPARE_: gitUrl, npm_config_global_prefix: prefix = '' } = process.env
const installed = join(prefix, 'lib/node_modules/heddle')
if (gitUrl && existsSync(installed) && realpathSync(installed) === process.cwd()) {
  unlinkSync(installed)
  mkdirSync(installed)
}
