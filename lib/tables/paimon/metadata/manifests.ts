/** Manifest lists, manifests and index manifests, in Avro or ORC. Later releases added the fields that may be missing. */
import { z } from 'zod';
import { repeatInSlices } from '../../../basics/time-slices.js';
import { NunatakError } from '../../../errors.js';
import { readContainer } from '../../../formats/avro/container.js';
import { valueDecoder } from '../../../formats/avro/decoders.js';
import { LIMITS } from '../../../limits.js';
import { faultOf } from './json-files.js';

const count = z.union([z.bigint(), z.number()]).transform(Number);
const size = count.refine((value) => value >= 0);
const row = z.instanceof(Buffer).transform((bytes) => bytes.toString('latin1'));
const names = z.array(z.string()).nullish();
const isDeletion = z.literal([0, 1]).transform(Boolean);

const statistics = z
  .object({ _MIN_VALUES: row, _MAX_VALUES: row, _NULL_COUNTS: z.array(count.nullable()).nullish() })
  .transform((it) => ({ min: it._MIN_VALUES, max: it._MAX_VALUES, nulls: it._NULL_COUNTS }));

const listEntry = z
  .object({
    _FILE_NAME: z.string(),
    _FILE_SIZE: size,
    _NUM_ADDED_FILES: size,
    _NUM_DELETED_FILES: size,
    _PARTITION_STATS: statistics,
  })
  .transform((it) => ({
    name: it._FILE_NAME,
    size: it._FILE_SIZE,
    added: it._NUM_ADDED_FILES,
    deleted: it._NUM_DELETED_FILES,
    partitions: it._PARTITION_STATS,
  }));

const fileEntry = z
  .object({
    _KIND: isDeletion,
    _PARTITION: row,
    _BUCKET: z.int(),
    _TOTAL_BUCKETS: z.int(),
    _FILE: z.object({
      _FILE_NAME: z.string(),
      _FILE_SIZE: size,
      _ROW_COUNT: size,
      _MIN_KEY: row,
      _MAX_KEY: row,
      _KEY_STATS: statistics,
      _VALUE_STATS: statistics,
      _MIN_SEQUENCE_NUMBER: count,
      _MAX_SEQUENCE_NUMBER: count,
      _SCHEMA_ID: size,
      _LEVEL: z.int(),
      _EXTRA_FILES: names,
      _DELETE_ROW_COUNT: count.nullish(),
      _EMBEDDED_FILE_INDEX: row.nullish(),
      _VALUE_STATS_COLS: names,
      _EXTERNAL_PATH: z.string().nullish(),
      _FIRST_ROW_ID: count.nullish(),
      _WRITE_COLS: names,
    }),
  })
  .transform(({ _FILE: file, ...it }) => ({
    isDeletion: it._KIND,
    partition: it._PARTITION,
    bucket: it._BUCKET,
    buckets: it._TOTAL_BUCKETS,
    name: file._FILE_NAME,
    size: file._FILE_SIZE,
    rows: file._ROW_COUNT,
    minKey: file._MIN_KEY,
    maxKey: file._MAX_KEY,
    keyStatistics: file._KEY_STATS,
    valueStatistics: file._VALUE_STATS,
    minSequence: file._MIN_SEQUENCE_NUMBER,
    maxSequence: file._MAX_SEQUENCE_NUMBER,
    schemaId: file._SCHEMA_ID,
    level: file._LEVEL,
    /** A file that is given another index is deleted and added again under its name. */
    indexes: (file._EXTRA_FILES ?? []).join('\0') + (file._EMBEDDED_FILE_INDEX ?? ''),
    retractions: file._DELETE_ROW_COUNT,
    statisticsColumns: file._VALUE_STATS_COLS,
    externalPath: file._EXTERNAL_PATH,
    firstRowId: file._FIRST_ROW_ID,
    writtenColumns: file._WRITE_COLS,
  }));

const vectorRange = z
  .object({ f0: z.string(), f1: size, f2: size, _CARDINALITY: count.nullish() })
  .transform((it) => ({ dataFile: it.f0, offset: it.f1, length: it.f2, rows: it._CARDINALITY ?? undefined }));

const indexEntry = z
  .object({
    _KIND: isDeletion,
    _PARTITION: row,
    _BUCKET: z.int(),
    _FILE_NAME: z.string(),
    _FILE_SIZE: size,
    _DELETIONS_VECTORS_RANGES: z.array(vectorRange).nullish(),
    _EXTERNAL_PATH: z.string().nullish(),
  })
  .transform((it) => ({
    isDeletion: it._KIND,
    partition: it._PARTITION,
    bucket: it._BUCKET,
    name: it._FILE_NAME,
    size: it._FILE_SIZE,
    vectors: it._DELETIONS_VECTORS_RANGES ?? [],
    externalPath: it._EXTERNAL_PATH,
  }));

export type Statistics = z.infer<typeof statistics>;
export type ListEntry = z.infer<typeof listEntry>;
export type FileEntry = z.infer<typeof fileEntry>;
type IndexEntry = z.infer<typeof indexEntry>;

export interface ManifestKind<Entry> {
  readonly what: string;
  readonly version: number;
  readonly entry: z.ZodType<Entry>;
}

export const MANIFEST_LIST: ManifestKind<ListEntry> = { what: 'manifest list', version: 2, entry: listEntry };
export const MANIFEST: ManifestKind<FileEntry> = { what: 'manifest', version: 2, entry: fileEntry };
export const INDEX_MANIFEST: ManifestKind<IndexEntry> = { what: 'index manifest', version: 1, entry: indexEntry };

/** The format is told by the bytes, since `manifest.format` has changed its default. */
export async function parseEntries<Entry>(
  kind: ManifestKind<Entry>,
  location: string,
  bytes: Buffer,
  signal: AbortSignal,
): Promise<Entry[]> {
  const what = `The Paimon ${kind.what} ${location}`;
  const entries: Entry[] = [];
  const add = (record: unknown): void => {
    const version = (record as { _VERSION?: unknown } | null)?._VERSION;
    if (typeof version === 'number' && version !== kind.version)
      throw new NunatakError('UNSUPPORTED', `${what} has version ${version}, which is not supported`);
    const { data, error } = kind.entry.safeParse(record);
    if (error) throw new NunatakError('BAD_DATA', `${what} is corrupt: ${faultOf(error)}`);
    if (entries.push(data) > LIMITS.manifestEntries)
      throw new NunatakError('LIMIT_EXCEEDED', `${what} has more than ${LIMITS.manifestEntries} entries`);
  };
  const magic = bytes.toString('latin1', 0, 3);
  if (magic === 'PAR')
    throw new NunatakError('UNSUPPORTED', `${what} has manifest.format parquet, which is not supported`);
  if (magic === 'ORC') {
    const { readOrcRecords } = await import('../../../formats/orc/records.js');
    const records = await readOrcRecords(what, bytes, signal);
    await repeatInSlices(records.length, signal, (index) => add(records[index]));
  } else {
    await readContainer(what, bytes, signal, (file) => {
      const decode = valueDecoder(file.schema, ({ name }) => name);
      return file.forEach((cursor) => add(decode(cursor)));
    });
  }
  return entries;
}
