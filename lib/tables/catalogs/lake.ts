import { basename, resolve } from 'node:path';
import { NunatakError, unreadable } from '../../errors.js';
import type { TableName } from '../../sql/lifting/stand-in.js';
import { LAKE } from '../../sql/views.js';
import { isRemote } from '../../storage/locations.js';
import type { ObjectStore } from '../../storage/object-store.js';
import type { Guesses } from '../../storage/recall.js';
import type { WritableStore } from '../../storage/writable-store.js';
import type { FileTables } from '../files/file-table.js';
import type { Head } from '../iceberg/folder/head.js';
import type { IcebergTables } from '../iceberg/iceberg-tables.js';
import { locatePaimon } from '../paimon/metadata/locate.js';
import type { PaimonTables } from '../paimon/paimon-tables.js';
import type { Table } from '../table.js';
import type { Catalog, CatalogConfig, CatalogReader, Relation } from './catalog.js';
import { icebergRelation } from './iceberg-relation.js';
import { isInDoubt, LakeListing, type Located } from './lake/lake-listing.js';
import { LakeViewNotes } from './lake/lake-view-notes.js';
import { keyOf } from './names.js';
import { paimonRelation } from './paimon-relation.js';

interface LakeFormats {
  readonly files: FileTables;
  readonly iceberg: () => Promise<IcebergTables>;
  readonly paimon: () => Promise<PaimonTables>;
}

/** The children of one folder or prefix, and tables that were named one by one. */
export class Lake implements Catalog {
  readonly name = LAKE;
  private readonly notes: LakeViewNotes;

  constructor(
    private readonly config: CatalogConfig,
    private readonly store: WritableStore,
    private readonly formats: LakeFormats,
  ) {
    this.notes = new LakeViewNotes(store);
  }

  read(signal: AbortSignal, guesses?: Guesses): CatalogReader {
    const storeFor = (purpose?: string): ObjectStore => guesses?.over(this.store, purpose) ?? this.store;
    const headOf = (name: TableName, location: string): Promise<Head> =>
      this.head(name, location, storeFor(location), signal);
    const listing = new LakeListing(this.config, storeFor(), headOf, signal);
    return {
      schemas: (wanted) => listing.schemas(wanted),
      entries: (schema) => listing.entries(schema),
      load: async (schema, name) => {
        const [table, other] = await listing.find(schema, name);
        if (table && other) {
          const message = `Both ${table.location} and ${other.location} would be the table ${name}. Rename one of them.`;
          throw new NunatakError('BAD_DATA', message);
        }
        return table && this.relation({ catalog: LAKE, schema, name }, table, storeFor(table.location), signal);
      },
      advice: async (schema, name) => this.advice(schema, name, (await listing.entries(schema)).length === 0),
      viewNotes: () => this.notes.read(listing, storeFor(), signal),
      writer: async () => {
        const { LakeWriter } = await import('./lake/lake-writer.js');
        return new LakeWriter({ listing, store: this.store, iceberg: await this.formats.iceberg(), signal });
      },
    };
  }

  private async relation(
    name: TableName,
    located: Located,
    store: ObjectStore,
    signal: AbortSignal,
  ): Promise<Relation | undefined> {
    const { location, isFolder } = located;
    const { files, iceberg, paimon } = this.formats;
    const reopened = isFolder && !isInDoubt(located) && (await files.reopen(name, location, store, signal));
    if (reopened) return plainRelation(reopened, signal);
    const head = await this.head(name, location, store, signal);
    const source = mayBePaimon(head) && (await locatePaimon(store, location, signal));
    if (source) return paimonRelation(await paimon(), name, source, signal, store);
    if (head.kind === 'other') return plainRelation(files.open(name, location, store), signal);
    if (head.kind === 'table') return icebergRelation(await iceberg(), name, head.source, signal);
    if (head.kind !== 'view') return undefined;
    const { readText } = await import('../iceberg/folder/head.js');
    const { parseView, viewRelation } = await import('./view-relation.js');
    return viewRelation(name, parseView(await readText(this.store, head.file, signal), head.file.location));
  }

  private async head(name: TableName, location: string, store: ObjectStore, signal: AbortSignal): Promise<Head> {
    const [iceberg, { readHead }] = await Promise.all([this.formats.iceberg(), import('../iceberg/folder/head.js')]);
    return readHead({ name, location, store, iceberg }, signal).catch(unreadable(`table ${name.name}`));
  }

  private advice(schema: string, name: string, isEmpty: boolean): string | undefined {
    const { lake } = this.config;
    if (lake === undefined) return isEmpty ? ' There are no tables: start Nunatak with --lake or --table.' : undefined;
    const whole = isRemote(lake) ? lake : resolve(lake);
    if (keyOf(basename(whole)) === keyOf(name))
      return ` To read the whole lake as one table, use --table ${name}=${whole}.`;
    return isEmpty ? ` The schema ${schema} of the lake ${whole} has no tables.` : undefined;
  }
}

/**
 * Paimon can keep Iceberg metadata in a table's folder, which lacks the rows that are yet to be compacted. Its snapshots have
 * Paimon's serial numbers, so a table with random ids need not be asked about.
 */
function mayBePaimon(head: Head): boolean {
  if (head.kind !== 'table') return head.kind === 'other';
  return !head.metadata || /^\d{1,9}$/.test(head.metadata.json['current-snapshot-id'] ?? '');
}

function plainRelation(table: Table, signal: AbortSignal): Relation {
  const { name } = table;
  return {
    name,
    columns: async () => (await table.snapshot({ signal, wantsStatistics: false })).columns,
    open({ at, lookup }) {
      if (!at && !lookup) return table;
      const lacked = lookup ? `$${lookup} table` : 'earlier versions';
      throw new NunatakError(
        'UNSUPPORTED',
        `${name.name} is not an Iceberg or Paimon table, and tables of plain files have no ${lacked}`,
      );
    },
  };
}
