/** All that a command can be told, by its flags, by variables or by the config file. */
import type { Policy } from '../../../lib/cache/blocks.js';
import type { CatalogEntry, PoolEntry, ReservationEntry, Secret, StoreEntry } from './long-forms.js';

export const FORMATS = ['table', 'csv', 'json', 'jsonl', 'parquet', 'arrow'] as const;
export type Format = (typeof FORMATS)[number];

/** Without a fixed policy, each table's is chosen by its traffic. */
export const CACHE_POLICIES = {
  auto: undefined,
  never: 'never',
  'on-second-miss': 'onSecondMiss',
  'on-miss': 'onMiss',
  'on-write': 'onWrite',
} as const satisfies Record<string, Policy | undefined>;

export interface Options {
  config?: string;
  lake?: string;
  table: [string, string][];
  tableOption?: [string, string][];
  option?: [string, string][];
  catalog?: [string, string][];
  pathMap?: [string, string][];
  catalogs?: readonly CatalogEntry[];
  stores?: readonly StoreEntry[];
  mirrorSize?: number;
  metadataCacheSize?: number;
  cachedResultSize?: number;
  statistics?: 'auto' | 'manual';
  cacheMemory?: number;
  cacheDisk?: number;
  cacheDir?: string;
  cachePolicy?: keyof typeof CACHE_POLICIES;
  host: string;
  port: number;
  pgPort?: number;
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
  caches?: number;
  coordinators: number;
  server?: string;
  file?: string;
  format?: Format;
  output?: string;
  set: [string, string][];
  dir?: string;
  pool?: string;
  pools?: readonly PoolEntry[];
  reservations?: readonly ReservationEntry[];
  maxRunningQueries?: number;
  maxQueuedQueries?: number;
  queueSeconds?: number;
  drainSeconds?: number;
  token?: Secret;
  tokenFile?: string;
  adminToken?: Secret;
  adminTokenFile?: string;
  clusterSecret?: Secret;
  clusterSecretFile?: string;
  tokenDir?: string;
  natsReplicas?: number;
  managed?: boolean;
  image?: string;
  watchNamespaces?: string[];
  leaseName?: string;
  natsCreds?: string;
  natsCert?: string;
  natsKey?: string;
  tlsCert?: string;
  tlsKey?: string;
  tlsCa?: string;
  allowUnauthenticated?: boolean;
  user?: string;
  reservation?: string;
  expiresIn?: number;
  read?: string[];
  write?: string[];
  admin?: string[];
}

/** Lists, which are too long for a flag, and can hold secrets. */
export const LONG_FORMS = ['catalogs', 'stores', 'pools', 'reservations'] as const;
export type LongForm = (typeof LONG_FORMS)[number];

/** A flag only names the file of one of these, since a command line is there for every user of the machine to see. */
export const SECRETS = ['token', 'adminToken', 'clusterSecret'] as const;
export type SecretName = (typeof SECRETS)[number];

export type Flag = Exclude<keyof Options, LongForm | SecretName>;

export const LEAST_LEAF_BYTES = 32 * 1024 ** 2;

/** A config file's paths are relative to that file. */
export const PATH_FLAGS: readonly string[] = [
  'lake',
  'stateDir',
  'scratchDir',
  'cacheDir',
  'file',
  'output',
  'dir',
  'tokenFile',
  'adminTokenFile',
  'clusterSecretFile',
  'tokenDir',
  'natsCreds',
  'natsCert',
  'natsKey',
  'tlsCert',
  'tlsKey',
  'tlsCa',
] satisfies Flag[];

/** The spelling in the config file, where the one in `Options` counts too. */
export function keyFor(name: keyof Options): string {
  return name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

export function variableFor(name: keyof Options): string {
  return `NUNATAK_${keyFor(name).replaceAll('-', '_').toUpperCase()}`;
}
