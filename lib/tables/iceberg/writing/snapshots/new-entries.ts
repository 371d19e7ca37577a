/** Manifests of files that have just been written. */
import { stringify } from 'lossless-json';
import { repeatInSlices } from '../../../../basics/time-slices.js';
import { encoderOf, Output } from '../../../../formats/avro/encoders.js';
import { parseAvroSchema } from '../../../../formats/avro/schema.js';
import { CONTENT, STATUS } from '../../manifests/manifest.js';
import { FILE_PATH_ID } from '../../planning/delete-index.js';
import type { Partitioning, PartitionValue } from '../../planning/partitioning.js';
import { specFieldsJson } from '../partition-spec.js';
import { schemaJson } from '../schema-json.js';
import type { TableVersion } from '../table-version.js';
import type { ColumnMetrics, WrittenFile } from '../written-file.js';
import { dataFileField, ENTRY_HEAD, entrySchema, partitionNames } from './avro-schemas.js';
import { avroValue, isOpaque } from './partition-values.js';

export interface PlacedFile {
  readonly file: WrittenFile;
  readonly partitioning: Partitioning;
  readonly partition: readonly PartitionValue[];
}

/** A manifest that is still to be stored. */
export interface ManifestDraft {
  readonly schema: unknown;
  readonly header: Readonly<Record<string, string>>;
  readonly entries: readonly Buffer[];
  readonly partitioning: Partitioning;
  readonly holdsDeletes: boolean;
}

export function placeData(file: WrittenFile & { content: 'data' }, partitioning: Partitioning): PlacedFile {
  const partition = partitioning.fields.map(({ name, decode, isVoid }, at) => {
    const given = file.partition[at];
    if (given === null || isVoid) return null;
    const bytes = given === undefined ? undefined : Buffer.from(given, 'base64');
    const value = bytes && decode(bytes, 0, bytes.length);
    if (value === undefined) throw new Error(`${file.path} has no valid value for the partition field ${name}`);
    return value;
  });
  return { file, partitioning, partition };
}

/**
 * Of files of one content and one spec. Their entries have no sequence numbers, which they inherit from the list, so that
 * every try at the commit can use the same manifests.
 */
export async function draftManifests(
  table: TableVersion,
  files: readonly [PlacedFile, ...PlacedFile[]],
  { snapshotId, mostBytes }: { readonly snapshotId: bigint; readonly mostBytes: number },
  signal: AbortSignal,
): Promise<ManifestDraft[]> {
  const [{ partitioning, file: first }] = files;
  const opaque = partitioning.fields.find(isOpaque);
  if (opaque) table.refuse(`the transform of its partition field ${opaque.name} is not supported`);
  const holdsDeletes = first.content !== 'data';
  const schema = entrySchema([...ENTRY_HEAD, dataFileField(partitioning.fields)]);
  const header = {
    schema: stringify(schemaJson(table.metadata)) ?? '',
    'schema-id': `${table.metadata.currentSchemaId}`,
    'partition-spec': JSON.stringify(specFieldsJson(table.metadata.spec(partitioning.specId))),
    'partition-spec-id': `${partitioning.specId}`,
    'format-version': '2',
    content: holdsDeletes ? 'deletes' : 'data',
  };
  const [encode, output] = [encoderOf(parseAvroSchema(JSON.stringify(schema))), new Output()];
  const names = partitionNames(partitioning.fields);
  const chunks: Buffer[][] = [];
  let bytes = Infinity;
  await repeatInSlices(files.length, signal, (index) => {
    const { file, partition } = files[index] as PlacedFile;
    const tuple = partitioning.fields.map(({ type }, at) => [names[at], avroValue(type, partition[at] ?? null)]);
    const dataFile = { ...dataFileOf(file), partition: Object.fromEntries(tuple) as unknown };
    encode(output, { status: STATUS.added, snapshot_id: snapshotId, data_file: dataFile });
    if (bytes >= mostBytes) {
      chunks.push([]);
      bytes = 0;
    }
    bytes += output.length;
    chunks.at(-1)?.push(output.take());
  });
  return chunks.map((entries) => ({ schema, header, entries, partitioning, holdsDeletes }));
}

function dataFileOf(file: WrittenFile): Record<string, unknown> {
  const target = file.content === 'positions' ? file.dataFile : undefined;
  const columns = target === undefined ? file.columns : withWholePath(file.columns, target);
  const counts = (key: 'bytes' | 'values' | 'nulls' | 'nans'): unknown[] =>
    columns.filter((it) => it[key] !== undefined).map((it) => ({ key: it.id, value: it[key] }));
  const bounds = (key: 'lower' | 'upper'): unknown[] =>
    columns.flatMap(({ id, [key]: bound }) =>
      bound === undefined ? [] : { key: id, value: Buffer.from(bound, 'base64') },
    );
  return {
    content: CONTENT[file.content],
    file_path: file.path,
    file_format: 'PARQUET',
    record_count: file.rows,
    file_size_in_bytes: file.size,
    column_sizes: counts('bytes'),
    value_counts: counts('values'),
    null_value_counts: counts('nulls'),
    nan_value_counts: counts('nans'),
    lower_bounds: bounds('lower'),
    upper_bounds: bounds('upper'),
    split_offsets: file.splitOffsets.length > 0 ? file.splitOffsets : null,
    referenced_data_file: target,
  };
}

/** Readers that are older than `referenced_data_file` tell by these bounds which one file the deletes are for. */
function withWholePath(columns: readonly ColumnMetrics[], dataFile: string): ColumnMetrics[] {
  const bound = Buffer.from(dataFile).toString('base64');
  const own = { ...columns.find(({ id }) => id === FILE_PATH_ID), id: FILE_PATH_ID, lower: bound, upper: bound };
  return [own, ...columns.filter(({ id }) => id !== FILE_PATH_ID)];
}
