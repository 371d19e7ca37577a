/** Every flag once. Each is also a `NUNATAK_*` variable and a key of the config file, which count in that order. */
import { availableParallelism, homedir } from 'node:os';
import { join } from 'node:path';
import { Option } from 'commander';
import { catalogPairs, duration, lines, pairs, rightNames, shareName, size, whole, yesOrNo } from './flag-values.js';
import { CACHE_POLICIES, type Flag, FORMATS, LEAST_LEAF_BYTES, variableFor } from './options.js';

function userStateFolder(): string {
  const base =
    process.env.XDG_STATE_HOME ||
    (process.platform === 'win32' && process.env.LOCALAPPDATA) ||
    join(homedir(), '.local', 'state');
  return join(base, 'nunatak');
}

function right(level: string, meaning: string): Option {
  return new Option(
    `--${level} [name]`,
    `${meaning}: a table, SCHEMA.*, CATALOG.*.*, or with no name everything; repeats`,
  )
    .preset('*')
    .argParser(rightNames);
}

const DEFINITIONS: Readonly<Record<Flag, () => Option>> = {
  config: () => new Option('--config <file>', 'a YAML file that sets any of these flags'),
  lake: () => new Option('--lake <location>', 'a folder or an s3:// prefix in which each child is a table'),
  table: () =>
    new Option(
      '--table <name=location>',
      'one more table: a folder, a file, a glob, an Iceberg metadata file or a Paimon snapshot file; repeats',
    )
      .argParser(pairs)
      .default([], 'none'),
  tableOption: () =>
    new Option(
      '--table-option <table.option=value>',
      "how to read a table's CSV or JSON files, such as sales.skipRows=2; repeats",
    )
      .argParser(pairs)
      .default([], 'none'),
  option: () =>
    new Option('--option <name=value>', 'a table option for the files, such as skipRows=2; repeats')
      .argParser(pairs)
      .default([], 'none'),
  catalog: () =>
    new Option('--catalog <name=url>', 'an Iceberg REST catalog, or a Hive Metastore as thrift://HOST:PORT; repeats')
      .argParser(catalogPairs)
      .default([], 'none'),
  pathMap: () =>
    new Option('--path-map <from=to>', 'open the paths that a table records as beginning with FROM under TO; repeats')
      .argParser(pairs)
      .default([], 'none'),
  mirrorSize: () =>
    new Option(
      '--mirror-size <size>',
      "the most of --cache-disk that a leaf's copies of remote and decoded files may take (default: all)",
    ).argParser(size(1024)),
  metadataCacheSize: () =>
    new Option(
      '--metadata-cache-size <size>',
      'memory set apart for parsed manifests (default: they share --cache-memory)',
    ).argParser(size(0)),
  cachedResultSize: () =>
    new Option(
      '--cached-result-size <size>',
      'the largest result that the result cache keeps; 0 turns it off (default: 8MiB)',
    ).argParser(size(0)),
  statistics: () =>
    new Option(
      '--statistics <when>',
      'collect statistics in the background, or only by ANALYZE (default: auto)',
    ).choices(['auto', 'manual']),
  cacheMemory: () =>
    new Option(
      '--cache-memory <size>',
      "memory that a process's caches share (default: 512MiB, or a tenth of the machine's)",
    ).argParser(size(0)),
  cacheDisk: () =>
    new Option(
      '--cache-disk <size>',
      "disk that a process's caches share (default: 10GiB, or half of what is free)",
    ).argParser(size(1024)),
  cacheDir: () =>
    new Option('--cache-dir <folder>', 'where cached blocks are kept (default: cache in the state folder)'),
  cachePolicy: () =>
    new Option('--cache-policy <policy>', 'when a block is admitted to the cache (default: auto)').choices(
      Object.keys(CACHE_POLICIES),
    ),
  host: () => new Option('--host <address>', 'the address to listen on').default('127.0.0.1'),
  port: () =>
    new Option('--port <number>', 'the HTTP port; 0 picks a free one').argParser(whole(0, 65535)).default(8080),
  pgPort: () =>
    new Option('--pg-port <number>', "the port for PostgreSQL's clients; 0 picks a free one (default: none)").argParser(
      whole(0, 65535),
    ),
  advertise: () =>
    new Option('--advertise <host>', 'the name or address by which other services reach this one (default: --host)'),
  nats: () =>
    new Option('--nats <url>', 'NATS with JetStream, as nats://[token@]host:port or tls://...; commas part several'),
  stateDir: () =>
    new Option('--state-dir <folder>', 'where job records and tokens are kept').default(userStateFolder()),
  scratchDir: () =>
    new Option('--scratch-dir <folder>', 'where temporary data goes (default: scratch in the state folder)'),
  logLevel: () =>
    new Option('--log-level <level>', 'the least level that is logged')
      .choices(['debug', 'info', 'warn', 'error', 'silent'])
      .default('info'),
  slots: () =>
    new Option('--slots <number>', 'threads that run tasks')
      .argParser(whole(1, 1024))
      .default(availableParallelism(), 'one for each core'),
  memory: () =>
    new Option('--memory <size>', "memory for all the slots together (default: 45% of the machine's)").argParser(
      size(LEAST_LEAF_BYTES),
    ),
  shuffleMemory: () =>
    new Option('--shuffle-memory <size>', 'shuffle data kept in memory before the disk is used')
      .argParser(size(0))
      .default(128 * 1024 ** 2, '128MiB'),
  resultSeconds: () =>
    new Option('--result-seconds <number>', 'how long a result can be read')
      .argParser(whole(1, 7 * 86400))
      .default(3600),
  leaves: () => new Option('--leaves <number>', 'leaf processes').argParser(whole(1, 256)).default(2),
  slotsPerLeaf: () =>
    new Option('--slots-per-leaf <number>', 'slots in each (default: the cores, shared out)').argParser(whole(1, 1024)),
  shuffles: () => new Option('--shuffles <number>', 'shuffle processes').argParser(whole(1, 64)).default(1),
  caches: () =>
    new Option('--caches <number>', 'cache processes (default: 1, or 0 if all tables are local)').argParser(
      whole(0, 64),
    ),
  coordinators: () =>
    new Option('--coordinators <number>', 'coordinator processes, on --port and the ports after it')
      .argParser(whole(1, 16))
      .default(1),
  server: () =>
    new Option('--server <url>', 'the server to ask; repeats, or takes commas, for several coordinators').argParser(
      (url, earlier?: string) => (earlier ? `${earlier},` : '') + lines(url).join(','),
    ),
  file: () => new Option('-f, --file <file>', 'read the statements from a UTF-8 file, or from standard input with -'),
  format: () =>
    new Option('--format <format>', "how to print results (default: by the output file's ending, or table)").choices(
      FORMATS,
    ),
  output: () => new Option('-o, --output <file>', 'write results to this file instead of standard output'),
  set: () => new Option('--set <name=value>', 'a query setting; repeats').argParser(pairs).default([], 'none'),
  dir: () => new Option('--dir <folder>', 'where to make the sample lake (default: demo in the state folder)'),
  pool: () => new Option('--pool <name>', 'the pool that the leaf belongs to (default: default)').argParser(shareName),
  maxRunningQueries: () =>
    new Option(
      '--max-running-queries <number>',
      'queries that a reservation runs at once (default: by the slots)',
    ).argParser(whole(1, 100_000)),
  maxQueuedQueries: () =>
    new Option('--max-queued-queries <number>', 'queries of a reservation that may wait for their turn').argParser(
      whole(0, 100_000),
    ),
  queueSeconds: () =>
    new Option('--queue-seconds <number>', 'how long a query may wait for its turn').argParser(whole(1, 7 * 86400)),
  drainSeconds: () =>
    new Option(
      '--drain-seconds <number>',
      'how long it may go on after SIGTERM (default: 25; 300 for a shuffle node; none for a coordinator)',
    ).argParser(whole(0, 7 * 86400)),
  tokenFile: () =>
    new Option('--token-file <file>', 'a file with the token to show --server, in place of NUNATAK_TOKEN'),
  adminTokenFile: () =>
    new Option('--admin-token-file <file>', "a file with an admin's token, in place of NUNATAK_ADMIN_TOKEN"),
  clusterSecretFile: () =>
    new Option(
      '--cluster-secret-file <file>',
      'a file with the secret that services share, in place of NUNATAK_CLUSTER_SECRET',
    ),
  tokenDir: () => new Option('--token-dir <folder>', 'keep tokens in this state folder, and not in NATS'),
  natsReplicas: () =>
    new Option(
      '--nats-replicas <number>',
      'copies of the state in NATS, when that is first made (default: up to 3)',
    ).argParser(whole(1, 5)),
  managed: () =>
    new Option(
      '--managed [yes]',
      'an operator starts its leaves: be ready without any, and start though the lake is away',
    )
      .preset('true')
      .argParser(yesOrNo),
  image: () => new Option('--image <image>', "for clusters that name none (default: that of the operator's own pod)"),
  watchNamespaces: () =>
    new Option(
      '--watch-namespaces <names>',
      'where to look for QueryClusters, with commas between (default: everywhere)',
    ).argParser((text, earlier?: string[]) => lines(text.replaceAll(',', '\n'), earlier)),
  leaseName: () =>
    new Option('--lease-name <name>', 'the Lease by which operators elect one (default: nunatak-operator)'),
  natsCreds: () => new Option('--nats-creds <file>', "a NATS user's .creds file"),
  natsCert: () => new Option('--nats-cert <file>', 'a PEM certificate to show to NATS (default: --tls-cert)'),
  natsKey: () => new Option('--nats-key <file>', "that certificate's PEM key (default: --tls-key)"),
  tlsCert: () => new Option('--tls-cert <file>', 'a PEM certificate, and its chain, to serve TLS with'),
  tlsKey: () => new Option('--tls-key <file>', "the certificate's PEM key"),
  tlsCa: () =>
    new Option('--tls-ca <file>', "PEM certificates to trust for https:// and tls://, in place of Node's own"),
  allowUnauthenticated: () =>
    new Option('--allow-unauthenticated [yes]', 'let callers from beyond loopback in without credentials')
      .preset('true')
      .argParser(yesOrNo),
  user: () => new Option('--user <name>', 'whose token it is'),
  reservation: () =>
    new Option(
      '--reservation <name>',
      "the reservation that the user's queries are charged to (default: default)",
    ).argParser(shareName),
  expiresIn: () =>
    new Option('--expires-in <time>', 'how long it lasts, such as 12h or 30d (default: until it is revoked)').argParser(
      duration,
    ),
  read: () => right('read', 'may query'),
  write: () => right('write', 'may also change'),
  admin: () => right('admin', 'may also manage'),
};

export const FLAGS = Object.keys(DEFINITIONS) as Flag[];

export function optionFor(flag: Flag): Option {
  const option = DEFINITIONS[flag]();
  const variable = variableFor(flag);
  // Templates leave a variable empty where they mean it to be unset.
  return process.env[variable] === '' ? option : option.env(variable);
}
