import { createHash } from 'node:crypto';
import { present, sum } from '../../basics/collections.js';
import { messageOf } from '../../errors.js';
import { readThrift } from './thrift.js';
import { encrypted, notParquet } from './footer-bytes.js';
import { type WriterClock, writerClockOf } from '../files/writer-clock.js';

/**
 * The structures of parquet.thrift, by field number. They are read raw because the library's own conversion rounds
 * decimals to doubles and timestamps to milliseconds, and a rounded bound would skip rows.
 */
export interface RawFooter {
  field_2: RawElement[];
  field_3: bigint;
  field_4: RawRowGroup[];
  field_5?: { field_1: Uint8Array; field_2?: Uint8Array }[];
  field_8?: object;
}

export interface RawRowGroup {
  field_1: { field_3?: RawChunk; field_4?: bigint; field_5?: number; field_6?: bigint; field_7?: number }[];
  field_3: bigint;
}

interface RawElement {
  field_1?: number;
  field_2?: number;
  field_5?: number;
  field_6?: number;
  field_7?: number;
  field_8?: number;
  field_3?: number;
  field_4: Uint8Array;
  field_9?: number;
  field_10?: { field_7?: RawTime; field_8?: RawTime; field_10?: { field_2: boolean } };
}

interface RawTime {
  field_2: { field_1?: object; field_2?: object };
}

interface RawChunk {
  field_7: bigint;
  field_9: bigint;
  field_11?: bigint;
  field_12?: {
    field_1?: Uint8Array;
    field_2?: Uint8Array;
    field_3?: bigint;
    field_4?: bigint;
    field_5?: Uint8Array;
    field_6?: Uint8Array;
  };
  field_14?: bigint;
  field_15?: number;
}

const PHYSICAL_TYPES = ['BOOLEAN', 'INT32', 'INT64', 'INT96', 'FLOAT', 'DOUBLE', 'BYTES', 'BYTES'] as const;
const [REPEATED, FIXED_LENGTH] = [2, 7];
const [TIME_MILLIS, TIME_MICROS, TIMESTAMP_MILLIS, TIMESTAMP_MICROS, UINT_32, UINT_64] = [7, 8, 9, 10, 13, 14];

/** A column at the top of the schema. */
export interface FooterColumn {
  /** Absent for a nested column. */
  readonly physical?: (typeof PHYSICAL_TYPES)[number];
  /** For a time or a timestamp. */
  readonly nanosecondsPerUnit?: bigint;
  readonly isUnsigned?: boolean;
  /** For bytes, when every value has as many. */
  readonly fixedLength?: number;
}

export interface FooterChunk {
  readonly bytes: number;
  /** As a `StripeColumn`'s. */
  readonly decodedBytes?: number;
  readonly min?: Uint8Array;
  readonly max?: Uint8Array;
  /** The bounds come from the old fields, which every writer ordered as signed values. */
  readonly signedOrder?: boolean;
  readonly nulls?: number;
  readonly distinct?: number;
}

interface FooterRowGroup {
  readonly rows: number;
  readonly chunks: readonly FooterChunk[];
}

/** One element of the schema, as Parquet has it: a list is still a group around a repeated group. */
export interface SchemaNode {
  readonly name: string;
  readonly fieldId?: number;
  readonly isRepeated: boolean;
  /** Absent for a group. */
  readonly physical?: FooterColumn['physical'];
  /** parquet.thrift's `ConvertedType`. */
  readonly convertedType?: number;
  readonly scale?: number;
  readonly precision?: number;
  /** parquet.thrift's `LogicalType`, by field number. */
  readonly logicalType?: Readonly<Record<string, unknown>>;
  readonly children: readonly SchemaNode[];
}

export interface Footer {
  /** The top-level columns. */
  readonly schema: readonly SchemaNode[];
  /** The same for files with the same columns. */
  readonly schemaId: string;
  readonly columns: readonly FooterColumn[];
  readonly rowGroups: readonly FooterRowGroup[];
  readonly clock?: WriterClock;
  /** The file is not Parquet, and this is what it looks like once a leaf has decoded it. */
  readonly decodedFrom?: 'orc' | 'avro';
}

/** Fails with `BAD_DATA`, naming the file as `name`. */
export function parseFooter(name: string, bytes: Uint8Array): { footer: Footer; raw: RawFooter } {
  try {
    const raw = readThrift(bytes) as RawFooter;
    // A plain footer names the algorithm, if the columns are encrypted.
    if (!raw.field_8) return { footer: convert(raw), raw };
  } catch (error) {
    throw notParquet(name, `its footer is corrupt (${messageOf(error)})`);
  }
  throw encrypted(name);
}

/** A row group's rows, and the bytes of the file that it takes up. */
export function spanOf(group: RawRowGroup): { rows: number; start: number; end: number } {
  const leaves = leavesOf(group);
  const start = leaves.reduce((least, leaf) => Math.min(least, leaf.start), Infinity);
  const end = leaves.reduce((most, leaf) => Math.max(most, leaf.start + leaf.bytes), 0);
  return { rows: Number(group.field_3), start, end };
}

export function leavesOf(group: RawRowGroup): { start: number; bytes: number; statistics: RawChunk['field_12'] }[] {
  return group.field_1.map((chunk) => {
    if (!chunk.field_3) throw new Error('a column has no metadata');
    const { field_7: length, field_9: data, field_11: dictionary, field_12: statistics } = chunk.field_3;
    const start = Number(dictionary && (dictionary < data || !data) ? dictionary : data);
    return { start, bytes: Number(length), statistics };
  });
}

function convert(raw: RawFooter): Footer {
  const elements = raw.field_2;
  let next = 1;
  const countLeaves = (): number => {
    const element = elements[next++];
    if (!element) throw new Error('the schema ends early');
    let leaves = element.field_5 ? 0 : 1;
    for (let child = 0; child < (element.field_5 ?? 0); child++) leaves += countLeaves();
    return leaves;
  };
  const tops: { column: FooterColumn; from: number; to: number }[] = [];
  while (tops.length < (elements[0]?.field_5 ?? 0)) {
    const [column, from] = [convertColumn(elements[next]), tops.at(-1)?.to ?? 0];
    tops.push({ column, from, to: from + countLeaves() });
  }

  const rowGroups = raw.field_4.map((group): FooterRowGroup => {
    const leaves = leavesOf(group);
    if (leaves.length !== (tops.at(-1)?.to ?? 0)) throw new Error('a row group does not match the schema');
    const chunks = tops.map(({ column, from, to }): FooterChunk => {
      const bytes = sum(leaves.slice(from, to), (leaf) => leaf.bytes);
      const statistics = column.physical && leaves[from]?.statistics;
      if (!statistics) return { bytes };
      const signedOrder = !statistics.field_5 && !statistics.field_6;
      const count = (value?: bigint): number | undefined =>
        value === undefined || value < 0 ? undefined : Number(value);
      const [max, min] = signedOrder
        ? [statistics.field_1, statistics.field_2]
        : [statistics.field_5, statistics.field_6];
      return { bytes, min, max, signedOrder, nulls: count(statistics.field_3), distinct: count(statistics.field_4) };
    });
    const rows = Number(group.field_3);
    if (!Number.isSafeInteger(rows) || rows < 0) throw new Error('a row group has no row count');
    return { rows, chunks };
  });

  const notes = new Map(raw.field_5?.map(({ field_1: key, field_2: value }) => [Buffer.from(key).toString(), value]));
  const note = (key: string): string | undefined =>
    notes.has(key) ? Buffer.from(notes.get(key) ?? []).toString() : undefined;
  const hasInt96 = elements.some((it) => PHYSICAL_TYPES[it.field_1 ?? -1] === 'INT96');
  // GeoParquet says in its metadata which columns are geometries.
  const geo = notes.get('geo');
  // DuckDB marks a column as required in just those files where it has no NULL, which must not set them apart.
  const alike = elements.slice(1).map((it) => ({ ...it, field_3: it.field_3 === REPEATED }));
  const schema = JSON.stringify([alike, geo], (_, value: unknown) =>
    value instanceof Uint8Array
      ? Buffer.from(value).toString('latin1')
      : typeof value === 'bigint'
        ? `${value}`
        : value,
  );
  return {
    schemaId: createHash('sha256').update(schema).digest('base64'),
    schema: treeOf(elements),
    columns: tops.map((top) => top.column),
    rowGroups,
    clock: writerClockOf(note, Buffer.from(elements[0]?.field_4 ?? []).toString(), hasInt96),
  };
}

function treeOf(elements: readonly RawElement[]): readonly SchemaNode[] {
  let next = 0;
  const read = (): SchemaNode => {
    const element = present(elements[next++], 'an element');
    return {
      name: Buffer.from(element.field_4).toString(),
      fieldId: element.field_9,
      isRepeated: element.field_3 === REPEATED,
      physical: element.field_5 ? undefined : PHYSICAL_TYPES[element.field_1 ?? -1],
      convertedType: element.field_6,
      scale: element.field_7,
      precision: element.field_8,
      logicalType: element.field_10,
      children: Array.from({ length: element.field_5 ?? 0 }, read),
    };
  };
  return read().children;
}

function convertColumn(element: RawElement | undefined): FooterColumn {
  if (!element || element.field_5 || element.field_3 === REPEATED) return {};
  const unit = (element.field_10?.field_8 ?? element.field_10?.field_7)?.field_2;
  const isConverted = (...types: number[]): boolean => types.includes(element.field_6 ?? -1);
  const isMilliseconds = unit ? unit.field_1 : isConverted(TIME_MILLIS, TIMESTAMP_MILLIS);
  const isMicroseconds = unit ? unit.field_2 : isConverted(TIME_MICROS, TIMESTAMP_MICROS);
  return {
    physical: PHYSICAL_TYPES[element.field_1 ?? -1],
    nanosecondsPerUnit: isMilliseconds ? 1_000_000n : isMicroseconds ? 1000n : unit && 1n,
    isUnsigned: element.field_10?.field_10?.field_2 === false || isConverted(UINT_32, UINT_64),
    fixedLength: element.field_1 === FIXED_LENGTH ? element.field_2 : undefined,
  };
}
