/** Every flag once. Each is also a `NUNATAK_*` variable and a key of the config file, which count in that order. */
import { availableParallelism, homedir } from 'node:os';
import { join } from 'node:path';
import { InvalidArgumentError, Option } from 'commander';
import { NunatakError } from '../../lib/errors.js';
import { parseSize } from '../../lib/sizes.js';
import type { CatalogEntry, StoreEntry } from './long-forms.js';

export const FORMATS = ['table', 'csv', 'json', 'jsonl', 'parquet', 'arrow'] as const;
export type Format = (typeof FORMATS)[number];

export interface Options {
  config?: string;
  lake?: string;
  table: [string, string][];
  catalog?: [string, string][];
  pathMap?: [string, string][];
  catalogs?: readonly CatalogEntry[];
  stores?: readonly StoreEntry[];
  mirrorSize?: number;
  metadataCacheSize?: number;
  host: string;
  port: number;
  advertise?: string;
  nats?: string;
  stateDir: string;
  scratchDir?: string;
  logLevel: string;
  slots: number;
  memory?: number;
  shuffleMemory: number;
  resultSeconds: number;
  leaves: number;
  slotsPerLeaf?: number;
  shuffles: number;
  coordinators: number;
  server?: string;
  file?: string;
  format?: Format;
  output?: string;
  set: [string, string][];
  dir?: string;
}

/** These have no flag, since they can hold secrets, and a command line is there for every user of the machine to see. */
export const LONG_FORMS = ['catalogs', 'stores'] as const;
export type LongForm = (typeof LONG_FORMS)[number];

export type Flag = Exclude<keyof Options, LongForm>;

export const DEFAULT_METADATA_CACHE_BYTES = 256 * 1024 ** 2;

/** A config file's paths are relative to that file. */
export const PATH_FLAGS: readonly string[] = [
  'lake',
  'stateDir',
  'scratchDir',
  'file',
  'output',
  'dir',
] satisfies Flag[];

const whole =
  (least: number, most: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text.trim()) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number from ${least} to ${most}.`);
  };

const size =
  (least: number) =>
  (text: string): number => {
    if (parseSize(text) >= least) return parseSize(text);
    throw new InvalidArgumentError(
      `Expected a size such as 512MiB or 4GiB${least > 0 ? `, of at least ${least} bytes` : ''}.`,
    );
  };

/** A variable gives several pairs with a line for each. */
function pairs(text: string, earlier: [string, string][] = []): [string, string][] {
  const lines = text.split(/\r?\n/).filter((line) => line.trim() !== '');
  return lines.reduce((all, line) => {
    const [, name, value] = /^([^=]+)=(.+)$/.exec(line) ?? [];
    if (name === undefined || value === undefined) throw new InvalidArgumentError('Expected NAME=VALUE.');
    return [...all.filter(([other]) => other !== name.trim()), [name.trim(), value]];
  }, earlier);
}

/** Commander would repeat a bad value, and a URL can hold a password. */
function catalogPairs(text: string, earlier?: [string, string][]): [string, string][] {
  if (text.split('\n').every((line) => /^\s*$|^[^=:/]+=./.test(line))) return pairs(text, earlier);
  throw new NunatakError('INVALID_QUERY', 'A catalog is given as NAME=URL, such as prod=https://catalog.example.com');
}

function userStateFolder(): string {
  const base =
    process.env.XDG_STATE_HOME ||
    (process.platform === 'win32' && process.env.LOCALAPPDATA) ||
    join(homedir(), '.local', 'state');
  return join(base, 'nunatak');
}

const DEFINITIONS: Readonly<Record<Flag, () => Option>> = {
  config: () => new Option('--config <file>', 'a YAML file that sets any of these flags'),
  lake: () => new Option('--lake <location>', 'a folder or an s3:// prefix in which each child is a table'),
  table: () =>
    new Option(
      '--table <name=location>',
      'one more table: a folder, a file, a glob or an Iceberg metadata file; repeats',
    )
      .argParser(pairs)
      .default([], 'none'),
  catalog: () =>
    new Option('--catalog <name=url>', 'an Iceberg REST catalog; repeats').argParser(catalogPairs).default([], 'none'),
  pathMap: () =>
    new Option('--path-map <from=to>', 'open the paths that a table records as beginning with FROM under TO; repeats')
      .argParser(pairs)
      .default([], 'none'),
  mirrorSize: () =>
    new Option(
      '--mirror-size <size>',
      "disk for each leaf's copies of remote files (default: 10GiB, or half of what is free)",
    ).argParser(size(1024)),
  metadataCacheSize: () =>
    new Option('--metadata-cache-size <size>', "memory for a coordinator's parsed manifests")
      .argParser(size(0))
      .default(DEFAULT_METADATA_CACHE_BYTES, '256MiB'),
  host: () => new Option('--host <address>', 'the address to listen on').default('127.0.0.1'),
  port: () =>
    new Option('--port <number>', 'the HTTP port; 0 picks a free one').argParser(whole(0, 65535)).default(8080),
  advertise: () =>
    new Option('--advertise <host>', 'the name or address by which other services reach this one (default: --host)'),
  nats: () => new Option('--nats <url>', 'a NATS server with JetStream, as nats://[token@]host:port'),
  stateDir: () => new Option('--state-dir <folder>', 'where job records are kept').default(userStateFolder()),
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
    new Option('--memory <size>', "memory for all the slots together (default: 60% of the machine's)").argParser(
      size(32 * 1024 ** 2),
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
  coordinators: () =>
    new Option('--coordinators <number>', 'coordinator processes, on --port and the ports after it')
      .argParser(whole(1, 16))
      .default(1),
  server: () => new Option('--server <url>', 'run on this server instead of in this process'),
  file: () => new Option('-f, --file <file>', 'read the statements from a UTF-8 file, or from standard input with -'),
  format: () =>
    new Option('--format <format>', "how to print results (default: by the output file's ending, or table)").choices(
      FORMATS,
    ),
  output: () => new Option('-o, --output <file>', 'write results to this file instead of standard output'),
  set: () => new Option('--set <name=value>', 'a query setting; repeats').argParser(pairs).default([], 'none'),
  dir: () => new Option('--dir <folder>', 'where to make the sample lake (default: demo in the state folder)'),
};

export const FLAGS = Object.keys(DEFINITIONS) as Flag[];

export function optionFor(flag: Flag): Option {
  const option = DEFINITIONS[flag]();
  const variable = `NUNATAK_${option.name().replaceAll('-', '_').toUpperCase()}`;
  // Templates leave a variable empty where they mean it to be unset.
  return process.env[variable] === '' ? option : option.env(variable);
}
