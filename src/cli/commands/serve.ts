import { type Command, InvalidArgumentError } from 'commander'
import { examples, parseInteger, withJsonOption } from '../options.ts'
import { defaultDataDir } from '../serve/data-dir.ts'
import { serve } from '../serve/serve.ts'

function parsePort(text: string): number {
  const port = parseInteger(text)
  if (port < 0 || port > 65_535) throw new InvalidArgumentError('Give a number from 0 to 65535.')
  return port
}

export function define(command: Command): void {
  withJsonOption(command)
    .description(
      'Run the service in the foreground. The first start makes a tenant and a cluster, and logs you in.',
    )
    .option('-p, --port <number>', 'the port; 0 takes any free one', parsePort, 8787)
    .option('-d, --data <dir>', 'where clusters and secrets are kept', defaultDataDir())
    .option('--host <ip>', 'the address to listen on', '127.0.0.1')
    .option('--allow-plain-http', 'serve other machines without TLS, on a network that you trust')
    .option('--bucket <url>', 'serve as one of several instances that share s3://BUCKET/PREFIX')
    .option('--peer-address <host:port>', 'with --bucket: where to listen for the other instances')
    .option('--peer-advertise <host:port>', 'where they reach this one, if that differs')
    .addHelpText(
      'after',
      examples(
        'heddle serve',
        'heddle serve --port 9000 --data /var/lib/heddle',
        'heddle serve --host 0.0.0.0 --allow-plain-http',
      ),
    )
    .action(serve)
}
