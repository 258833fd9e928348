#!/usr/bin/env node
import { Command } from 'commander'
import manifest from '../../package.json' with { type: 'json' }
import { COMMANDS } from './commands.ts'
import { describeFailure, describeMisuse } from './failure.ts'
import { printError } from './output/print.ts'

const program = new Command('heddle')
  .description('Share machines among teams.')
  .version(manifest.version)
  .enablePositionalOptions()
  .configureOutput({ outputError: (text) => printError(describeMisuse(text)) })
  .addHelpText(
    'after',
    `
From nothing to a shared cluster:
  heddle serve                      start the service
  heddle agent                      join this machine to it
  heddle run -- python train.py     run a command there

Each command has its own --help, with examples.`,
  )

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error
  process.exit(141)
})

// Only the command that was named is loaded, so that none pays for another's libraries.
const [first, second] = process.argv.slice(2)
const named = first === 'help' ? second : first

try {
  for (const [heading, entries] of Object.entries(COMMANDS)) {
    program.commandsGroup(`${heading}:`)
    for (const [name, summary, load] of entries) {
      const command = program.command(name).summary(summary).description(summary)
      if (name === named) (await load()).define(command)
    }
  }
  await program.helpCommand(true).parseAsync()
} catch (error) {
  printError(describeFailure(error))
  process.exitCode = 1
}
