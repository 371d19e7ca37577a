import { NunatakError } from '../../errors.js';
import type { TableName } from '../../sql/stand-in.js';
import type { Mirror } from '../../storage/mirror.js';
import type { Stores } from '../../storage/stores.js';
import type { Vendor } from '../../storage/vendor.js';
import type { Table, TimeTravel } from '../table.js';

export interface IcebergOptions {
  readonly stores: Stores;
  /** Keeps remote manifests as they were fetched. */
  readonly mirror: Mirror;
  /** Memory for parsed manifests. */
  readonly cacheBytes: number;
  /** Recorded paths that begin with `from` are opened under `to`. */
  readonly pathMap: readonly { readonly from: string; readonly to: string }[];
}

/** One commit of a table. */
export interface IcebergSource {
  /** A catalog may not say. */
  readonly metadataLocation?: string;
  /** The metadata as a catalog gave it, parsed by `lossless-json`. Without it, the file is read. */
  readonly metadata?: unknown;
  readonly vendor?: Vendor;
}

/** Each is named `table$name`. */
export const LOOKUP_TABLES = ['snapshots', 'files', 'partitions'] as const;

export interface IcebergChoice {
  readonly at?: TimeTravel;
  readonly lookup?: (typeof LOOKUP_TABLES)[number];
}

export class IcebergTables {
  constructor(private readonly options: IcebergOptions) {}

  /** The current commit, if `location` is an Iceberg table's folder or one of its metadata files. It looks anew each time. */
  locate(location: string, signal: AbortSignal): Promise<IcebergSource | undefined> {
    void [location, signal, this.options];
    return Promise.resolve(undefined);
  }

  /** The table's columns, from its metadata file alone. */
  columns(
    name: TableName,
    source: IcebergSource,
    signal: AbortSignal,
  ): Promise<{ name: string; type: string; isRequired: boolean }[]> {
    void [source, signal];
    throw new NunatakError('UNSUPPORTED', `${name.name} is an Iceberg table, which is not supported`);
  }

  /** Tables opened from one source are of one commit, whatever has been committed since. */
  open(name: TableName, source: IcebergSource, choice: IcebergChoice = {}): Table {
    void [source, choice];
    throw new NunatakError('UNSUPPORTED', `${name.name} is an Iceberg table, which is not supported`);
  }
}
