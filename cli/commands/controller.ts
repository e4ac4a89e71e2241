import { Command, InvalidArgumentError, Option } from 'commander';
import type { Address } from '../../controller/runtime/server.ts';

const V8_FLAGS = [
  // By default V8 lets the heap grow to several times what is live, which here costs 70 MB and saves little time.
  '--semi-space-growth-factor=1',
  '--heap-growing-percent=40',
  // A young generation this small is collected sooner by one thread than by several.
  '--no-parallel-scavenge',
  // The work is spread over many functions, so inlining costs the compiler 8 MB and gains nothing.
  '--no-turbo-inlining',
];

const MORE = `
Examples:
  berth controller --listen 127.0.0.1:8080

The Deployment that berth manifests prints runs this command.`;

export function controllerCommand(): Command {
  return new Command('controller')
    .description('Run the controller')
    .option('--listen <host:port>', 'serve /metrics, /healthz and /readyz; without a host, on every interface', address)
    .addOption(
      new Option('--log-level <level>', 'the least severe level to log')
        .choices(['trace', 'debug', 'info', 'warn', 'error', 'silent'])
        .default('info'),
    )
    .option('--lease-duration <seconds>', 'how long a standby waits for a silent leader', leaseSeconds, 15)
    .option('--no-leader-election', 'lead without a Lease; only where no other replica can run')
    .addHelpText('after', MORE)
    .action(async (_, command: Command) => {
      (await import('node:v8')).setFlagsFromString(V8_FLAGS.join(' '));
      const { runController } = await import('../controller/run.ts');
      await runController(command.optsWithGlobals());
    });
}

function address(text: string): Address {
  const [, bracketed, host, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535) {
    throw new InvalidArgumentError('Write HOST:PORT, such as 127.0.0.1:8080 or :8080.');
  }
  return { host: bracketed ?? (host || undefined), port: Number(port) };
}

function leaseSeconds(text: string): number {
  const seconds = Number(/^(\d+)s?$/.exec(text)?.[1]);
  if (!(seconds >= 2 && seconds <= 3600)) throw new InvalidArgumentError('Give whole seconds, from 2 to 3600.');
  return seconds;
}
