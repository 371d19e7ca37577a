/** `$snapshots`, `$files` and `$partitions`. Their columns are named as Spark and Trino name them. */
import { groupBy, present, sum } from '../../basics/collections.js';
import { repeatInSlices } from '../../basics/time-slices.js';
import { quoteName } from '../../sql/quote.js';
import { duckDbType } from '../fields/field.js';
import { decoderOf, valueText } from '../fields/values.js';
import { type Cell, columnsOf, type LookupContents, PAGE_ROWS, pagesOf } from '../lookup-table.js';
import type { ScanContext } from '../table.js';
import type { Column } from './manifests/columnar.js';
import { BYTES_MAPS, CONTENT, COUNT_MAPS, type Manifest } from './manifests/manifest.js';
import type { TableMetadata } from './metadata/table-metadata.js';
import { type BoundField, Partitioning } from './planning/partitioning.js';
import type { ListedManifest, TableState } from './planning/table-state.js';

export function snapshotsTable({ json }: TableMetadata): LookupContents {
  const fits = json.snapshots.every((it) => BigInt(it['snapshot-id']) < 2n ** 63n);
  const id = fits ? 'BIGINT' : 'HUGEINT';
  const refs = groupBy(Object.entries(json.refs ?? {}), ([, ref]) => ref['snapshot-id']);
  const rows = json.snapshots.map(({ summary: { operation = null, ...summary }, ...it }) => [
    valueText('timestamptz', BigInt(it['timestamp-ms']) * 1_000_000n),
    ...[it['snapshot-id'], it['parent-snapshot-id'] ?? null, operation, it['manifest-list'] ?? null, summary],
    ...[it['sequence-number'] ?? 0, it['schema-id'] ?? null, it['snapshot-id'] === json['current-snapshot-id']],
    refs.get(it['snapshot-id'])?.map(([name]) => name) ?? [],
  ]);
  const columns = columnsOf({
    committed_at: 'TIMESTAMP WITH TIME ZONE',
    ...{
      snapshot_id: id,
      parent_id: id,
      operation: 'VARCHAR',
      manifest_list: 'VARCHAR',
      summary: 'MAP(VARCHAR, VARCHAR)',
    },
    ...{ sequence_number: 'BIGINT', schema_id: 'INTEGER', is_current: 'BOOLEAN', refs: 'VARCHAR[]' },
  });
  return { columns, estimatedRows: rows.length, pages: () => pagesOf(rows) };
}

interface FileColumn {
  readonly name: string;
  readonly type: string;
  open(manifest: Manifest, listed: ListedManifest): Column<Cell>;
}

/** A struct of the fields of every spec, unless the table never had any. */
function partitionColumn({ metadata, schemaId }: TableState): FileColumn[] {
  const all = [...metadata.specs.keys()].flatMap((specId) => new Partitioning(specId, metadata, schemaId).fields);
  // A field that version 1 drops stays as void, with the type of its source.
  const fields = [...groupBy(all, ({ id }) => id).values()].map((same) =>
    present(same.findLast((it) => !it.isVoid) ?? same[0], 'a field'),
  );
  if (fields.length === 0) return [];
  const namesakes = groupBy(fields, ({ name }) => name.toLowerCase());
  const names = new Map(
    fields.map((it) => [it.id, namesakes.get(it.name.toLowerCase())?.at(-1) === it ? it.name : `${it.name}_${it.id}`]),
  );
  const nameOf = ({ id }: { id: number }): string => present(names.get(id), 'a name');
  // Rows travel as JSON, which cannot carry every byte.
  const typeOf = (field: BoundField): string => duckDbType(field).replace('BLOB', 'VARCHAR');
  const open: FileColumn['open'] = (manifest, { partitioning, location }) => {
    const columns = partitioning.columns(manifest, location);
    const blank = Object.fromEntries(fields.map((field) => [nameOf(field), null]));
    return (row) => {
      const texts = partitioning.texts(columns.map((column) => column(row)));
      return {
        ...blank,
        ...Object.fromEntries(partitioning.fields.map((field, at) => [nameOf(field), texts[at] ?? null])),
      };
    };
  };
  return [
    {
      name: 'partition',
      type: `STRUCT(${fields.map((it) => `${quoteName(nameOf(it))} ${typeOf(it)}`).join(', ')})`,
      open,
    },
  ];
}

function mapColumn(
  name: keyof typeof COUNT_MAPS | keyof typeof BYTES_MAPS,
  type: string,
  open: (manifest: Manifest, id: number) => Column<Cell>,
): FileColumn {
  return {
    name,
    type: `MAP(INTEGER, ${type})`,
    open(manifest) {
      const columns = manifest.keysOf(name).map((id) => [id, open(manifest, id)] as const);
      return (row) => {
        const entries = columns.map(([id, column]) => [id, column(row)] as const).filter(([, it]) => it !== undefined);
        return entries.length > 0 ? (Object.fromEntries(entries) as Cell) : null;
      };
    },
  };
}

function fileColumns(table: TableState): FileColumn[] {
  const count = (name: Parameters<Manifest['count']>[0]): FileColumn => ({
    name,
    type: 'BIGINT',
    open: (it) => it.count(name),
  });
  const text = (name: Parameters<Manifest['text']>[0]): FileColumn => ({
    name,
    type: 'VARCHAR',
    open: (it) => it.text(name),
  });
  const orElse =
    (column: Column<Cell>, value: Cell): Column<Cell> =>
    (row) =>
      column(row) ?? value;
  const bound = (name: keyof typeof BYTES_MAPS): FileColumn =>
    mapColumn(name, 'VARCHAR', (manifest, id) => {
      const type = table.metadata.pathTo(id, table.schemaId)?.at(-1)?.type;
      const decode = type === undefined ? undefined : decoderOf(type);
      return manifest.bound<Cell>(name, id, (...bytes) => {
        const value = decode?.(...bytes);
        return value === undefined ? null : valueText(type as string, value);
      });
    });
  return [
    { name: 'content', type: 'INTEGER', open: (it) => orElse(it.count('content'), CONTENT.data) },
    ...[text('file_path'), text('file_format')],
    {
      name: 'spec_id',
      type: 'INTEGER',
      open:
        (_, { partitioning }) =>
        () =>
          partitioning.specId,
    },
    ...partitionColumn(table),
    ...[count('record_count'), count('file_size_in_bytes')],
    ...(Object.keys(COUNT_MAPS) as (keyof typeof COUNT_MAPS)[]).map((name) =>
      mapColumn(name, 'BIGINT', (it, id) => it.statistic(name, id)),
    ),
    ...(Object.keys(BYTES_MAPS) as (keyof typeof BYTES_MAPS)[]).map(bound),
    { name: 'equality_ids', type: 'INTEGER[]', open: (it) => it.equalityIds() },
    {
      name: 'sequence_number',
      type: 'BIGINT',
      open: (it, { sequence }) => orElse(it.count('sequence_number'), sequence),
    },
    ...[text('referenced_data_file'), count('content_offset'), count('content_size_in_bytes')],
  ];
}

/** A page of rows for the live entries, with NULL in the place of each column that is not given. */
async function* entryPages(
  table: TableState,
  columns: readonly (FileColumn | undefined)[],
  context: ScanContext,
): AsyncGenerator<Cell[][]> {
  context.counts.manifestsTotal += table.manifests.length;
  for await (const [listed, manifest] of table.loader.load(table.manifests, context)) {
    const opened = columns.map((column) => column?.open(manifest, listed));
    for (let first = 0; first < manifest.rows; first += PAGE_ROWS) {
      const page: Cell[][] = [];
      await repeatInSlices(Math.min(PAGE_ROWS, manifest.rows - first), context.signal, (offset) => {
        if (manifest.isLive(first + offset)) page.push(opened.map((column) => column?.(first + offset) ?? null));
      });
      yield page;
    }
  }
}

export function filesTable(table: TableState): LookupContents {
  const columns = fileColumns(table);
  return {
    columns: columns.map(({ name, type }) => ({ name, type })),
    estimatedRows: sum(table.manifests, ({ files }) => files),
    pages(request, context) {
      const wanted = new Set(request.columns.map(({ position }) => position));
      return entryPages(
        table,
        columns.map((column, at) => (wanted.has(at) ? column : undefined)),
        context,
      );
    },
  };
}

const TOTALS = ['record_count', 'file_count', 'total_data_file_size_in_bytes'].concat(
  ...['position', 'equality'].map((kind) => [`${kind}_delete_record_count`, `${kind}_delete_file_count`]),
);

export function partitionsTable(table: TableState): LookupContents {
  const all = fileColumns(table);
  const named = (...names: string[]): FileColumn[] => names.flatMap((name) => all.filter((it) => it.name === name));
  const keys = named('partition', 'spec_id');
  async function* pages(context: ScanContext): AsyncGenerator<Cell[][]> {
    const partitions = new Map<string, { key: Cell[]; totals: number[] }>();
    for await (const page of entryPages(
      table,
      [...named('content', 'record_count', 'file_size_in_bytes'), ...keys],
      context,
    )) {
      for (const [content, rows, bytes, ...key] of page) {
        const id = JSON.stringify(key);
        const partition = partitions.get(id) ?? { key, totals: TOTALS.map(() => 0) };
        partitions.set(id, partition);
        const [first, amounts] =
          content === CONTENT.data ? [0, [rows, 1, bytes]] : [content === CONTENT.positions ? 3 : 5, [rows, 1]];
        for (const [at, amount] of amounts.entries())
          partition.totals[first + at] = Number(partition.totals[first + at]) + Number(amount);
      }
    }
    yield* pagesOf([...partitions.values()].map(({ key, totals }) => [...key, ...totals]));
  }
  return {
    columns: [...keys.map(({ name, type }) => ({ name, type })), ...TOTALS.map((name) => ({ name, type: 'BIGINT' }))],
    estimatedRows: sum(table.manifests, ({ files }) => files),
    pages: (_, context) => pages(context),
  };
}
