/** `$snapshots`, `$files` and `$partitions`. Their columns are named as in Paimon's own system tables. */
import { mapInBatches } from '../../basics/batches.js';
import { groupBy, present, sum } from '../../basics/collections.js';
import { quoteName } from '../../sql/quote.js';
import { valueText } from '../fields/values.js';
import { type Cell, columnsOf, type LookupContents, pagesOf } from '../lookup-table.js';
import type { Chosen } from './metadata/branch.js';
import type { TableSchema } from './metadata/json-files.js';
import type { Partition } from './metadata/partitions.js';
import { shownType } from './metadata/types.js';
import { keyRangeOf } from './planning/file-bounds.js';
import { fileLocation, isVisible, type LiveFile, liveFiles } from './planning/live-files.js';
import type { TableState } from './planning/table-state.js';

const LOADS_AT_ONCE = 16;

/** Each column's type, and its value for one item. */
type Columns<Item> = Record<string, readonly [string, (item: Item) => Cell | undefined]>;

function tableOf<Item>(
  columns: Columns<Item>,
  estimatedRows: number,
  load: (signal: AbortSignal) => Promise<readonly Item[]>,
): LookupContents {
  const cells = Object.values(columns).map(([, cell]) => cell);
  return {
    columns: columnsOf(Object.fromEntries(Object.entries(columns).map(([name, [type]]) => [name, type]))),
    estimatedRows,
    async *pages(_, { signal }) {
      for (const page of pagesOf(await load(signal))) yield page.map((item) => cells.map((cell) => cell(item) ?? null));
    },
  };
}

export async function snapshotsTable({ branch, record: current }: Chosen): Promise<LookupContents> {
  const found = await mapInBatches(await branch.snapshotIds(), LOADS_AT_ONCE, (id) => branch.snapshot(id));
  const records = found.filter((record) => record !== undefined);
  const columns: Columns<(typeof records)[number]> = {
    snapshot_id: ['BIGINT', (it) => it.id],
    schema_id: ['BIGINT', (it) => it.schemaId],
    commit_user: ['VARCHAR', (it) => it.commitUser],
    commit_identifier: ['BIGINT', (it) => it.commitIdentifier],
    commit_kind: ['VARCHAR', (it) => it.commitKind],
    commit_time: ['TIMESTAMP WITH TIME ZONE', (it) => valueText('timestamptz', BigInt(it.timeMillis) * 1_000_000n)],
    base_manifest_list: ['VARCHAR', (it) => it.baseManifestList],
    delta_manifest_list: ['VARCHAR', (it) => it.deltaManifestList],
    changelog_manifest_list: ['VARCHAR', (it) => it.changelogManifestList],
    total_record_count: ['BIGINT', (it) => it.totalRecordCount],
    delta_record_count: ['BIGINT', (it) => it.deltaRecordCount],
    changelog_record_count: ['BIGINT', (it) => it.changelogRecordCount],
    watermark: ['BIGINT', (it) => it.watermark],
    is_current: ['BOOLEAN', (it) => it.id === current?.id],
  };
  return tableOf(columns, records.length, () => Promise.resolve(records));
}

export function filesTable(table: TableState): LookupContents {
  const { schema, manifests } = table;
  const keyText = (file: LiveFile, end: 'min' | 'max'): Cell | undefined => {
    const values = schema.keys.length > 0 ? keyRangeOf(schema, file)?.[end] : undefined;
    return values?.map((value, at) => valueText(schema.fields[schema.keys[at] ?? -1]?.type as string, value));
  };
  const columns: Columns<LiveFile> = {
    ...partitionColumn(schema, (it: LiveFile) => it.partition),
    bucket: ['INTEGER', ({ entry }) => entry.bucket],
    file_path: ['VARCHAR', ({ partition, entry }) => fileLocation(table, partition, entry)],
    file_format: ['VARCHAR', ({ entry }) => entry.name.split('.').at(-1)],
    schema_id: ['BIGINT', ({ entry }) => entry.schemaId],
    level: ['INTEGER', ({ entry }) => entry.level],
    record_count: ['BIGINT', ({ entry }) => entry.rows],
    file_size_in_bytes: ['BIGINT', ({ entry }) => entry.size],
    min_key: ['VARCHAR[]', (file) => keyText(file, 'min')],
    max_key: ['VARCHAR[]', (file) => keyText(file, 'max')],
    min_sequence_number: ['BIGINT', ({ entry }) => `${BigInt(entry.minSequence)}`],
    max_sequence_number: ['BIGINT', ({ entry }) => `${BigInt(entry.maxSequence)}`],
    delete_row_count: ['BIGINT', ({ entry }) => entry.retractions],
    deletion_vector_count: ['BIGINT', ({ vector }) => (vector ? vector.rows : 0)],
    is_visible: ['BOOLEAN', (file) => isVisible(table, file)],
  };
  const count = sum(manifests, ({ added, deleted }) => added - deleted);
  return tableOf(columns, Math.max(0, count), (signal) => liveFiles(table, manifests, { signal }));
}

export function partitionsTable(table: TableState): LookupContents {
  const { schema, manifests } = table;
  const columns: Columns<LiveFile[]> = {
    ...partitionColumn(schema, ([file]: LiveFile[]) => present(file, 'a file').partition),
    record_count: ['BIGINT', (files) => sum(files, ({ entry }) => entry.rows)],
    file_size_in_bytes: ['BIGINT', (files) => sum(files, ({ entry }) => entry.size)],
    file_count: ['BIGINT', (files) => files.length],
  };
  return tableOf(columns, manifests.length, async (signal) => [
    ...groupBy(await liveFiles(table, manifests, { signal }), ({ partition }) => partition.key).values(),
  ]);
}

function partitionColumn<Item>(schema: TableSchema, partitionOf: (item: Item) => Partition): Columns<Item> {
  const fields = schema.partitionKeys.map((position) => present(schema.fields[position], 'a column'));
  if (fields.length === 0) return {};
  // Rows travel as JSON, which cannot carry every byte.
  const members = fields.map((field) => `${quoteName(field.name)} ${shownType(field).replace('BLOB', 'VARCHAR')}`);
  const cell = (item: Item): Cell =>
    Object.fromEntries(fields.map(({ name }, at) => [name, partitionOf(item).texts[at] ?? null]));
  return { partition: [`STRUCT(${members.join(', ')})`, cell] };
}
