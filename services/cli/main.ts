import { createRequire } from 'node:module';
import { Command } from 'commander';
import { hasErrorCode, NunatakError } from '../../lib/errors.js';
import { optionFor } from './options/flags.js';
import type { Flag, Options } from './options/options.js';
import { settleOptions } from './options/settle-options.js';
import { printable } from './output/render.js';

const DATA: Flag[] = ['lake', 'table', 'tableOption', 'catalog', 'pathMap', 'metadataCacheSize'];
const TLS: Flag[] = ['tlsCert', 'tlsKey'];
const SERVER: Flag[] = ['host', 'port', ...TLS, 'allowUnauthenticated', 'stateDir', 'scratchDir', 'logLevel'];
const API: Flag[] = [
  'pgPort',
  'adminTokenFile',
  'maxRunningQueries',
  'maxQueuedQueries',
  'queueSeconds',
  'resultSeconds',
  'cachedResultSize',
  'statistics',
];
const NATS: Flag[] = ['nats', 'natsCreds', 'natsCert', 'natsKey', 'tlsCa'];
const TOKEN_STORE: Flag[] = ['stateDir', 'server', 'tokenFile', ...NATS, ...TLS];
const SLOTS: Flag[] = ['slots', 'memory'];
const BUDGETS: Flag[] = ['cacheMemory', 'cacheDisk'];
const CACHE: Flag[] = [...BUDGETS, 'cacheDir', 'cachePolicy'];
const LEAF: Flag[] = [...SLOTS, 'mirrorSize'];
/** Of a command that runs statements, on a server or with services of its own. */
const CLIENT: Flag[] = [
  ...DATA,
  'server',
  'tokenFile',
  'tlsCa',
  'set',
  ...LEAF,
  ...CACHE,
  'shuffleMemory',
  'stateDir',
  'scratchDir',
];
const INTERRUPTED = 130;

const { version } = createRequire(import.meta.url)('nunatak/package.json') as { version: string };
const program = new Command('nunatak')
  .description('A distributed SQL warehouse over Iceberg, Paimon and Parquet tables')
  .version(version);

/** Each command loads its own code, so that none waits for another's. */
function define(
  usage: string,
  summary: string,
  flags: Flag[],
  run: (options: Options, ...args: string[]) => Promise<void>,
  parent = program,
): void {
  const command = parent.command(usage).description(summary).showHelpAfterError('(add --help for the flags)');
  for (const flag of [...flags, 'config' as const]) command.addOption(optionFor(flag));
  command.action(async () => run(await settleOptions(command), ...command.args));
}

define(
  'demo',
  'make a sample lake, and run a few queries on it with their stages shown',
  ['dir', ...SLOTS, 'shuffleMemory', 'stateDir', 'scratchDir'],
  async (options) => (await import('./commands/demo.js')).runDemo(options),
);
define(
  'query [sql]',
  'run statements, in this process or on a server',
  [...CLIENT, 'file', 'format', 'output'],
  async (options, sql?: string) => (await import('./commands/query.js')).runQueryCommand(sql, options),
);
define('shell', 'type statements, and see their results', [...CLIENT, 'format'], async (options) =>
  (await import('./shell/shell.js')).runShell(options),
);
define(
  'load <table> <files...>',
  'create a table of local CSV, TSV, JSON Lines, Parquet, ORC or Avro files, or append them to it',
  [...CLIENT.filter((flag) => flag !== 'set'), 'option'],
  async (options, ...args) => (await import('./commands/load.js')).runLoadCommand(args, options),
);
define(
  'serve',
  'serve the console and the HTTP API, with every role in one process',
  [...DATA, ...SERVER, ...LEAF, ...CACHE, 'shuffleMemory', ...API],
  async (options) => (await import('./commands/server.js')).runServer('all', options),
);
define(
  'cluster',
  'serve the console and the HTTP API, with every role in its own process',
  [
    ...DATA,
    ...SERVER,
    'leaves',
    'slotsPerLeaf',
    'shuffles',
    'caches',
    'coordinators',
    ...NATS,
    'clusterSecretFile',
    'drainSeconds',
    'memory',
    'mirrorSize',
    ...CACHE,
    'shuffleMemory',
    ...API,
  ],
  async (options) => (await import('./commands/cluster.js')).runCluster(options),
);
for (const [role, summary, flags] of [
  [
    'coordinator',
    'plan queries and serve the HTTP API',
    [...DATA, ...API, ...BUDGETS, 'tokenDir', 'clusterSecretFile', 'natsReplicas', 'managed', 'drainSeconds'],
  ],
  ['leaf', 'run tasks', [...LEAF, ...BUDGETS, 'pool', 'drainSeconds']],
  [
    'shuffle',
    'hold the rows that stages exchange',
    ['shuffleMemory', 'advertise', 'clusterSecretFile', 'drainSeconds'],
  ],
  ['cache', 'keep blocks of remote files on disk', [...CACHE, 'advertise', 'clusterSecretFile', 'drainSeconds']],
] as const) {
  define(role, `one role: ${summary}`, [...NATS, ...flags, ...SERVER], async (options) =>
    (await import('./commands/server.js')).runServer(role, options),
  );
}
define(
  'operator',
  'run the QueryClusters of a Kubernetes cluster',
  ['image', 'watchNamespaces', 'leaseName', 'host', 'port', 'logLevel'],
  async (options) => (await import('./commands/operator.js')).runOperator(options),
);
const token = program.command('token').description('manage access tokens, in a state folder, in NATS or on a server');
define(
  'create',
  'make a token, and print it. Without --read, --write or --admin, it may read everything',
  ['user', 'read', 'write', 'admin', 'reservation', 'expiresIn', ...TOKEN_STORE],
  async (options) => (await import('./commands/token.js')).createToken(options),
  token,
);
define(
  'list',
  'list the tokens',
  ['format', ...TOKEN_STORE],
  async (options) => (await import('./commands/token.js')).listTokens(options),
  token,
);
define(
  'revoke <id>',
  'end a token, given its id or the token itself',
  TOKEN_STORE,
  async (options, id) => (await import('./commands/token.js')).revokeToken(options, id),
  token,
);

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
