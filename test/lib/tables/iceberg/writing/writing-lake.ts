import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { MemoryBudget } from '../../../../../lib/cache/budget/memory-budget.js';
import { MetadataSupplies } from '../../../../../lib/cache/metadata-supplies.js';
import { Mirror } from '../../../../../lib/storage/mirror.js';
import { Stores } from '../../../../../lib/storage/stores.js';
import type { FieldType } from '../../../../../lib/tables/fields/field.js';
import { VersionChain } from '../../../../../lib/tables/iceberg/folder/version-chain.js';
import { IcebergTables } from '../../../../../lib/tables/iceberg/iceberg-tables.js';
import { NOTES } from '../../../../../lib/tables/iceberg/metadata/locate.js';
import { FolderHome } from '../../../../../lib/tables/iceberg/writing/folder-home.js';
import type { MetadataHome } from '../../../../../lib/tables/iceberg/writing/metadata-home.js';
import type * as writing from '../../../../../lib/tables/iceberg/writing/writable-table.js';
import type { WrittenFile } from '../../../../../lib/tables/iceberg/writing/written-file.js';
import { literal } from '../../../../support/duckdb.js';
import { writeParquetFiles } from '../../../../support/iceberg/parquet-files.js';
import { type Field, leavesOf } from '../../../../support/iceberg/schema.js';
import { toBytes, transformedType } from '../../../../support/iceberg/values.js';
import { openIcebergLake } from '../iceberg-lake.js';

export const { signal } = new AbortController();
export const job = (id: string = randomUUID()): writing.Writer => ({ id, signal });

/** Terms are `region` or `bucket[4](id)`. */
export function definition(
  columns: Record<string, FieldType>,
  terms: string[] = [],
  properties = {},
): writing.TableDefinition {
  const partitionBy = terms.map((term) => {
    const [, transform = 'identity', column = term] = /^(.+)\((.+)\)$/.exec(term) ?? [];
    return { column: column.split('.'), transform };
  });
  return {
    columns: Object.entries(columns).map(([name, type]) => ({ name, type, isRequired: false })),
    partitionBy,
    properties,
  };
}

/** Writes a query's rows for a table of primitive columns, as a leaf would but with no code of the product's. */
export async function dataFiles({ layout }: writing.WritableTable, query: string): Promise<WrittenFile[]> {
  const fields = layout.fields.map(({ id, name, type }) => ({ id, name, type, required: false }) as Field);
  const sources = layout.partitionFields.map(({ sourceId, transform }) => ({
    source: leavesOf(fields).find(({ id }) => id === sourceId)!,
    transform,
  }));
  mkdirSync(layout.dataFolder.location, { recursive: true });
  const files = await writeParquetFiles(
    query,
    fields,
    sources,
    () => `${layout.dataFolder.location}${randomUUID()}.parquet`,
    {},
  );
  return files.map((file) => ({
    content: 'data',
    path: layout.dataFolder.recorded + file.path.split('/').at(-1),
    size: file.file_size_in_bytes,
    rows: file.record_count,
    splitOffsets: file.split_offsets ?? [],
    partition: file.partition.map((value, at) => {
      const { transform, source } = sources[at]!;
      return value === null ? null : toBytes(transformedType(transform, source.type), value).toString('base64');
    }),
    columns: fields.map(({ id }) => {
      const of = <T>(pairs?: { key: number; value: T }[] | null) => pairs?.find(({ key }) => key === id)?.value;
      const [lower, upper] = [of(file.lower_bounds)?.toString('base64'), of(file.upper_bounds)?.toString('base64')];
      return {
        id,
        values: file.record_count,
        nulls: of(file.null_value_counts),
        nans: of(file.nan_value_counts),
        lower,
        upper,
      };
    }),
  }));
}

export const rows = (added: WrittenFile[], read?: writing.ReadSet): writing.Change => ({
  kind: 'rows',
  added,
  rowsAffected: added.reduce((sum, file) => sum + file.rows, 0),
  read,
});

/** A lake whose tables are written through `WritableTable`, and read by a warehouse that shares no cache with the writer. */
export async function openWritingLake() {
  const lake = await openIcebergLake();
  const stores = new Stores();
  const mirror = new Mirror(join(lake.path, '..', 'mirror'), 2 ** 24);
  const iceberg = new IcebergTables({
    stores,
    mirror,
    supplies: new MetadataSupplies(),
    memory: new MemoryBudget(2 ** 26),
    pathMap: [],
  });
  const nameOf = (name: string) => ({ catalog: 'lake', schema: 'main', name });
  const home = (name: string): MetadataHome =>
    new FolderHome(new VersionChain(nameOf(name), lake.at(name), stores.for(), iceberg));
  const open = async (name: string, through = home(name)) =>
    iceberg.writable(nameOf(name), (await home(name).load(signal))!, through, signal);
  const stage = async (name: string, table: writing.TableDefinition, through = home(name)) => {
    lake.put(`${name}/metadata/${NOTES}/claim-0-0`);
    const staging = { location: lake.at(name), definition: table, replaces: await home(name).load(signal) };
    return iceberg.staged(nameOf(name), staging, through, signal);
  };
  const metadataFile = async (name: string) => (await home(name).load(signal))!.metadataLocation!;
  return {
    ...lake,
    ...{ home, open, stage, metadataFile },
    ids: (name: string) => lake.values(`SELECT id FROM ${name}`),
    async make(name: string, table: writing.TableDefinition, query?: string) {
      const staged = await stage(name, table);
      const files = query ? await dataFiles(staged, query) : [];
      await staged.commit(rows(files), job());
      return files;
    },
    async insert(name: string, query: string, writer = job()) {
      const table = await open(name);
      const files = await dataFiles(table, query);
      await table.commit(rows(files), writer);
      return files;
    },
    alter: async (name: string, ...alterations: writing.Alteration[]) =>
      (await open(name)).commit({ kind: 'alter', alterations }, job()),
    async positions({ layout }: writing.WritableTable, dataFile: string, ...places: number[]): Promise<WrittenFile> {
      const name = `${randomUUID()}-deletes.parquet`;
      const query = `SELECT ${literal(dataFile)} AS file_path, unnest([${places}])::BIGINT AS pos`;
      const options = 'COMPRESSION zstd, FIELD_IDS {file_path: 2147483546, pos: 2147483545}';
      await lake.duck.write(layout.dataFolder.location + name, query, options);
      const { size } = statSync(layout.dataFolder.location + name);
      const path = layout.dataFolder.recorded + name;
      return { content: 'positions', path, size, rows: places.length, columns: [], splitOffsets: [], dataFile };
    },
    /** Its 64-bit numbers are rounded. */
    metadata: async (name: string) => JSON.parse(readFileSync(await metadataFile(name), 'utf8')),
    listing: (name: string, folder: string) => readdirSync(join(lake.at(name), folder)).sort(),
  };
}
