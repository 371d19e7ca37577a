import { z } from 'zod';
import { sum } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import { readContainer } from '../../../formats/avro/container.js';
import { AvroError, CUT_SHORT } from '../../../formats/avro/cursor.js';
import { valueDecoder } from '../../../formats/avro/decoders.js';
import { fieldNamer } from './field-names.js';

const nameOf = fieldNamer({
  manifest_path: 500,
  manifest_length: 501,
  partition_spec_id: 502,
  added_snapshot_id: 503,
  added_files_count: 504,
  existing_files_count: 505,
  deleted_files_count: 506,
  partitions: 507,
  contains_null: 509,
  lower_bound: 510,
  upper_bound: 511,
  added_rows_count: 512,
  existing_rows_count: 513,
  deleted_rows_count: 514,
  sequence_number: 515,
  min_sequence_number: 516,
  content: 517,
  contains_nan: 518,
  key_metadata: 519,
});

const integer = z.union([z.int(), z.bigint().transform(Number).pipe(z.int())]);
/** One that makes no sense is as good as absent. */
const count = integer.pipe(z.int().nonnegative()).optional().catch(undefined);
const bytes = z.instanceof(Buffer).nullish();
const summarySchema = z.object({
  contains_null: z.boolean().nullish(),
  contains_nan: z.boolean().nullish(),
  lower_bound: bytes,
  upper_bound: bytes,
});
const entrySchema = z.object({
  manifest_path: z.string(),
  manifest_length: integer,
  partition_spec_id: integer,
  added_snapshot_id: z.bigint().nullish(),
  added_files_count: count,
  existing_files_count: count,
  added_rows_count: count,
  existing_rows_count: count,
  deleted_files_count: count,
  deleted_rows_count: count,
  sequence_number: integer.nullish(),
  min_sequence_number: integer.nullish(),
  content: z.literal([0, 1]).nullish(),
  partitions: z.array(summarySchema).nullish(),
  key_metadata: bytes,
});

export type PartitionSummary = z.infer<typeof summarySchema>;

export interface Tally {
  readonly files: number;
  readonly rows: number;
}

/** What a snapshot says of one of its manifests. Version 1 may leave out the optional parts. */
export interface ListEntry {
  readonly path: string;
  readonly length: number;
  readonly addedBy?: bigint;
  readonly specId?: number;
  readonly holdsDeletes: boolean;
  /** What its entries inherit. None of them has a higher one. */
  readonly sequence: number;
  readonly leastSequence: number;
  /** Of the entries that are not deleted. */
  readonly files?: number;
  readonly rows?: number;
  readonly summaries?: readonly PartitionSummary[];
  /** Of the entries with that status, which only the next list needs. */
  readonly added?: Partial<Tally>;
  readonly deleted?: Partial<Tally>;
}

/** The sizes at which Avro's libraries end a block. PyIceberg ends one after each entry. */
const BLOCK_BYTES = [16_000, 64_000];

/** `claimedFiles` is the number of data and delete files by the snapshot's summary. */
export function parseManifestList(
  name: string,
  avro: Buffer,
  claimedFiles: number,
  signal: AbortSignal,
): Promise<ListEntry[]> {
  return readContainer(`The manifest list ${name}`, avro, signal, async (file) => {
    const decode = valueDecoder(file.schema, nameOf);
    const entries: ListEntry[] = [];
    let mayGoOn = true;
    const isFromJava = file.metadata.has('iceberg.schema');
    await file.forEach((cursor) => {
      const start = cursor.at;
      entries.push(toEntry(decode(cursor)));
      mayGoOn = (start === 0 && !isFromJava) || BLOCK_BYTES.some((size) => start < size && size <= cursor.at);
    });
    // Nothing records a list's length, and a summary's totals can drift. They count only where a cut would leave valid Avro.
    const listedFiles = sum(entries, ({ files }) => files ?? Infinity);
    if (mayGoOn && listedFiles < claimedFiles) {
      throw new AvroError(`${CUT_SHORT}: it lists ${listedFiles} of the snapshot's ${claimedFiles} files`);
    }
    return entries;
  });
}

function toEntry(record: unknown): ListEntry {
  const { data: entry, error } = entrySchema.safeParse(record);
  if (!entry) throw new AvroError(`has an entry without a valid ${error.issues[0]?.path.join('.')}`);
  if (entry.key_metadata?.length) {
    throw new NunatakError('UNSUPPORTED', `The manifest ${entry.manifest_path} is encrypted, which is not supported`);
  }
  const total = (added?: number, existing?: number): number | undefined =>
    added === undefined || existing === undefined ? undefined : added + existing;
  return {
    path: entry.manifest_path,
    length: entry.manifest_length,
    addedBy: entry.added_snapshot_id ?? undefined,
    specId: entry.partition_spec_id,
    holdsDeletes: entry.content === 1,
    sequence: entry.sequence_number ?? 0,
    leastSequence: entry.min_sequence_number ?? 0,
    files: total(entry.added_files_count, entry.existing_files_count),
    rows: total(entry.added_rows_count, entry.existing_rows_count),
    summaries: entry.partitions ?? undefined,
    added: { files: entry.added_files_count, rows: entry.added_rows_count },
    deleted: { files: entry.deleted_files_count, rows: entry.deleted_rows_count },
  };
}
