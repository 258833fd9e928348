import type { Command } from 'commander'
import { allPages } from '../../client/client.ts'
import type { UserChange, UserView } from '../../protocol/tenants.ts'
import { connect } from '../connect.ts'
import {
  type CommonOptions,
  collectList,
  examples,
  subcommandsOf,
  withJsonOption,
} from '../options.ts'
import { paintState } from '../output/format.ts'
import { note, printResult } from '../output/print.ts'
import { type Column, printList } from '../output/table.ts'

const COLUMNS: Column<UserView>[] = [
  { heading: 'user', cell: ({ name }) => name },
  { heading: 'state', cell: stateOf, paint: paintState },
  { heading: 'groups', cell: ({ groups }) => groups.join(',') },
  { heading: 'tokens', cell: ({ tokens }) => tokens, align: 'right' },
]

export function define(command: Command): void {
  command.addHelpText(
    'after',
    examples(
      'heddle token user ada   # adds a user',
      'heddle users groups ada vision speech',
      'heddle users disable ada',
    ),
  )
  const subcommand = subcommandsOf(command, withJsonOption)
  subcommand('list', "List the tenant's users").action(async (options: CommonOptions) => {
    const client = connect(options)
    printList(options, await allPages((page) => client.listUsers(page)), COLUMNS, 'no users')
  })
  subcommand('disable <user>', "Stop all of a user's tokens from working").action(
    (name: string, options: CommonOptions) => change(name, { disabled: true }, options),
  )
  subcommand('enable <user>', 'Let them work again').action(
    (name: string, options: CommonOptions) => change(name, { disabled: false }, options),
  )
  subcommand('groups <user>', "Set a user's groups, in all of their tokens")
    .argument('[group...]', 'all the groups that they are to be in', collectList)
    .option('--none', 'put them in no group')
    .option('--reset', 'go back to the groups that each token names')
    .action(regroup)
}

function stateOf({ disabled }: UserView): string {
  return disabled ? 'disabled' : 'active'
}

function regroup(
  name: string,
  groups: string[],
  options: CommonOptions & { none?: boolean; reset?: boolean },
): Promise<void> {
  const choices = [groups.length > 0, options.none, options.reset].filter(Boolean)
  if (choices.length !== 1) throw new Error('give either the groups, or --none, or --reset')
  return change(name, { groups: options.reset ? null : groups }, options)
}

async function change(name: string, userChange: UserChange, options: CommonOptions): Promise<void> {
  const user = await connect(options).changeUser(name, userChange)
  printResult(
    options,
    user,
    `${user.name} is ${stateOf(user)}, in ${user.groups.join(', ') || 'no group'}.`,
  )
  // The service takes any name, so a mistyped one would pass for a user who was locked out.
  if (user.tokens === 0) note(`${name} holds no token: check the name with "heddle users"`)
}
