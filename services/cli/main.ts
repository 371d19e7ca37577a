import { createRequire } from 'node:module';
import { Command } from 'commander';
import { hasErrorCode, NunatakError } from '../../lib/errors.js';
import { type Flag, LONG_FORMS, optionFor, type Options } from './options.js';
import { printable } from './render.js';

const DATA: Flag[] = ['lake', 'table', 'catalog', 'pathMap', 'metadataCacheSize'];
const SERVER: Flag[] = ['host', 'port', 'stateDir', 'scratchDir', 'logLevel'];
const SLOTS: Flag[] = ['slots', 'memory'];
const LEAF: Flag[] = [...SLOTS, 'mirrorSize'];
const INTERRUPTED = 130;

const { version } = createRequire(import.meta.url)('nunatak/package.json') as { version: string };
const program = new Command('nunatak')
  .description('A distributed SQL warehouse over Iceberg and Parquet tables')
  .version(version);

/** Each command loads its own code, so that none waits for another's. */
function define(
  usage: string,
  summary: string,
  flags: Flag[],
  run: (options: Options, argument?: string) => Promise<void>,
): void {
  const command = program.command(usage).description(summary).showHelpAfterError('(add --help for the flags)');
  for (const flag of [...flags, 'config' as const]) command.addOption(optionFor(flag));
  command.action(async () => {
    const { config } = command.opts<Options>();
    for (const key of LONG_FORMS) {
      const variable = `NUNATAK_${key.toUpperCase()}`;
      if (process.env[variable]) (await import('./config-file.js')).applyVariable(command, key, variable);
    }
    if (config) await (await import('./config-file.js')).applyConfigFile(command, config);
    chooseServerOrData(command);
    await run(command.opts<Options>(), command.args[0]);
  });
}

/** A server has its own tables. One config file may name both, for `serve` and for its clients. */
function chooseServerOrData(command: Command): void {
  const rank = (flag: keyof Options): number =>
    ['config', 'env', 'cli'].indexOf(command.getOptionValueSource(flag) ?? '');
  const [server, data] = [rank('server'), Math.max(...(['lake', 'table', 'catalog', 'catalogs'] as const).map(rank))];
  if (server < 0 || data < server) return;
  if (data > server) command.setOptionValue('server', undefined);
  else if (command.getOptionValueSource('server') === 'cli') {
    throw new NunatakError(
      'INVALID_QUERY',
      'A server has its own tables. Give --server, or --lake, --table and --catalog.',
    );
  }
}

define(
  'demo',
  'make a sample lake, and run a few queries on it with their stages shown',
  ['dir', ...SLOTS, 'shuffleMemory', 'stateDir', 'scratchDir'],
  async (options) => (await import('./demo.js')).runDemo(options),
);
define(
  'query [sql]',
  'run statements, in this process or on a server',
  [...DATA, 'server', 'file', 'format', 'output', 'set', ...LEAF, 'shuffleMemory', 'stateDir', 'scratchDir'],
  async (options, sql) => (await import('./query.js')).runQueryCommand(sql, options),
);
define(
  'serve',
  'serve the HTTP API, with every role in one process',
  [...DATA, ...SERVER, ...LEAF, 'shuffleMemory', 'resultSeconds'],
  async (options) => (await import('./roles.js')).runServer('all', options),
);
define(
  'cluster',
  'serve the HTTP API, with every role in its own process',
  [
    ...DATA,
    ...SERVER,
    'leaves',
    'slotsPerLeaf',
    'shuffles',
    'coordinators',
    'nats',
    'memory',
    'mirrorSize',
    'shuffleMemory',
    'resultSeconds',
  ],
  async (options) => (await import('./cluster.js')).runCluster(options),
);
for (const [role, summary, flags] of [
  ['coordinator', 'plan queries and serve the HTTP API', [...DATA, 'resultSeconds']],
  ['leaf', 'run tasks', LEAF],
  ['shuffle', 'hold the rows that stages exchange', ['shuffleMemory', 'advertise']],
] as const) {
  define(role, `one role: ${summary}`, ['nats', ...flags, ...SERVER], async (options) =>
    (await import('./roles.js')).runServer(role, options),
  );
}

function report(error: unknown): number {
  // The reader of a pipe, such as `head`, has seen enough.
  if (hasErrorCode(error, 'EPIPE')) return 0;
  if (error instanceof Error && error.name === 'AbortError') {
    process.stderr.write('Cancelled\n');
    return INTERRUPTED;
  }
  const isSystemError = error instanceof Error && 'syscall' in error;
  const text =
    error instanceof NunatakError
      ? `${error.code}: ${error.message}`
      : isSystemError
        ? error.message
        : error instanceof Error
          ? error.stack
          : error;
  process.stderr.write(`${printable(String(text), '\n\t')}\n`);
  return 1;
}

// SQL that opens with a comment would be taken for a flag.
const args = process.argv.map((argument) => (/^--(\s|[^=\n]*\n)/.test(argument) ? ` ${argument}` : argument));
process.exitCode = await program.parseAsync(args).then(() => 0, report);
if (process.connected) process.disconnect();
