import type { Command } from 'commander'
import { connect } from '../connect.ts'
import { type CommonOptions, examples, withCommonOptions } from '../options.ts'
import { formatPairs, formatTime } from '../output/format.ts'
import { printJson } from '../output/print.ts'
import { printFields } from '../output/table.ts'

export function define(command: Command): void {
  withCommonOptions(command)
    .description('Show which service and cluster commands go to, and as whom.')
    .addHelpText('after', examples('heddle whoami'))
    .action(async (options: CommonOptions) => {
      const client = connect(options)
      const identity = await client.whoami()
      const where = { url: client.http.options.url, cluster: client.cluster }
      if (options.json) return printJson({ ...identity, ...where })
      const { tenant, user, role, groups, tokenId, expiresAt, quotas } = identity
      printFields({
        ...where,
        tenant,
        user,
        role,
        groups: groups?.join(', '),
        token: tokenId,
        expires: expiresAt && formatTime(expiresAt),
        quotas: formatPairs(quotas),
      })
    })
}
