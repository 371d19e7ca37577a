/**
 * Makes record batches straight from a stored row group. For the commonest types, Parquet's plain values are Arrow's already,
 * and by way of DuckDB they would be copied five times more.
 */
import { DuckDBTypeId as Id, type DuckDBType } from '@duckdb/node-api';
import type { RowGroup } from '../result-reader.js';
import { BULK_COPY_BYTES, copyBytes } from './byte-strings.js';
import { type ArrowArray, type Encoder, validityOf } from './encoder.js';
import { recordBatchMessage } from './ipc-message.js';
import { gather, NULL_POSITION } from './selection.js';
import { type Cursor, nullableColumns, readColumn, type StoredColumn } from './stored-column.js';

/** Gives undefined for a column that is not as it expects. */
export type Transcoder = (column: StoredColumn, rows: number) => Slices | undefined;

interface Slices {
  /** Of all the rows. */
  readonly byteLength: number;
  /** What follows the validity bitmap, for rows `from` up to `to`. */
  buffers(from: number, to: number): ArrowArray['buffers'];
}

/** Parquet stores these as DuckDB holds them in memory, but for widening to four bytes. */
const SAME_BITS = new Set([
  ...[Id.TINYINT, Id.SMALLINT, Id.INTEGER, Id.BIGINT, Id.UTINYINT, Id.USMALLINT, Id.UINTEGER, Id.UBIGINT],
  ...[Id.FLOAT, Id.DOUBLE, Id.DECIMAL, Id.DATE, Id.TIME, Id.TIMESTAMP, Id.TIMESTAMP_NS, Id.TIMESTAMP_TZ],
]);
const LENGTH_BYTES = 4;
const STRIDE_BYTES = 8;

/** Much larger batches cost a client in Node half as much again, in collections and page faults. */
const BATCH_ROWS = 4096;

export function transcoderFor({ typeId }: DuckDBType, { items }: Encoder): Transcoder | undefined {
  if (typeId === Id.VARCHAR || typeId === Id.BLOB) return strings;
  if (!items || items.width > 8 || !(typeId === Id.BOOLEAN || SAME_BITS.has(typeId))) return undefined;
  return (column, rows) => {
    const itemsOf = typeId === Id.BOOLEAN ? booleans(column) : numbers(column, items.width);
    return itemsOf && { byteLength: rows * items.width, buffers: (from, to) => [items.convert(itemsOf(from, to))] };
  };
}

/**
 * Each batch is made when it is asked for. Gives undefined for a row group that DuckDB has to read: one in another form, or
 * whose values would pass `mostBytes`.
 */
export function transcode(
  transcoders: readonly Transcoder[],
  { bytes, rows, footerStart }: RowGroup,
  mostBytes: number,
): Iterable<Uint8Array> | undefined {
  const cursor: Cursor = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
  const nullable = nullableColumns(footerStart);
  const columns: (StoredColumn & Slices)[] = [];
  for (const [index, transcoder] of transcoders.entries()) {
    const column = readColumn(cursor, rows, nullable[index] ?? true);
    const slices = column && transcoder(column, rows);
    if (!slices || (mostBytes -= slices.byteLength) < 0) return undefined;
    columns.push({ ...column, ...slices });
  }
  function* batches(): Generator<Uint8Array> {
    for (let from = 0; from < rows; from += BATCH_ROWS) {
      const to = Math.min(from + BATCH_ROWS, rows);
      const arrays = columns.map((column) => {
        const { bitmap, nullCount } = validityOf(column.positions?.subarray(from, to));
        return { length: to - from, nullCount, buffers: [bitmap, ...column.buffers(from, to)] };
      });
      yield recordBatchMessage(to - from, arrays);
    }
  }
  return cursor.offset === bytes.length ? batches() : undefined;
}

/** Some rows' items, as DuckDB holds them. */
type Items = (from: number, to: number) => ArrayBuffer;

function numbers({ values, valueCount, positions }: StoredColumn, width: number): Items | undefined {
  const stride = Math.max(1, width / 4);
  if (values.byteLength !== 4 * stride * valueCount) return undefined;
  const bytes = new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
  // A copy, since words have to be aligned.
  const wordsOf = (from: number, to: number): Int32Array<ArrayBuffer> =>
    new Int32Array(bytes.slice(4 * stride * from, 4 * stride * to).buffer);
  let all: Int32Array | undefined;
  return (from, to) => {
    const words = positions ? new Int32Array((to - from) * stride) : wordsOf(from, to);
    if (positions) gather((all ??= wordsOf(0, valueCount)), words, positions.subarray(from, to), stride);
    return (width === 1 ? new Int8Array(words) : width === 2 ? new Int16Array(words) : words).buffer;
  };
}

function booleans({ values, valueCount, positions }: StoredColumn): Items | undefined {
  if (values.byteLength !== Math.ceil(valueCount / 8)) return undefined;
  return (from, to) => {
    const bytes = new Uint8Array(to - from);
    for (let row = from; row < to; row++) {
      const position = positions ? positions[row]! : row;
      if (position !== NULL_POSITION) bytes[row - from] = (values.getUint8(position >> 3) >> (position & 7)) & 1;
    }
    return bytes.buffer;
  };
}

/** Each is stored after its length. */
function strings({ values, valueCount, positions }: StoredColumn, rows: number): Slices | undefined {
  const starts = new Int32Array(valueCount + 1);
  for (let index = 0, at = 0; index < valueCount; index++)
    starts[index + 1] = at += LENGTH_BYTES + values.getInt32(at, true);
  if (starts[valueCount] !== values.byteLength) return undefined;

  const ends = new Int32Array(rows + 1);
  let byteLength = 0;
  for (let row = 0; row < rows; row++) {
    const position = positions ? positions[row]! : row;
    if (position !== NULL_POSITION) byteLength += starts[position + 1]! - starts[position]! - LENGTH_BYTES;
    ends[row + 1] = byteLength;
  }
  return {
    byteLength,
    buffers(from, to) {
      const offsets = ends.slice(from, to + 1);
      for (let slot = 0, first = ends[from]!; slot < offsets.length; slot++) offsets[slot]! -= first;
      const write = (target: DataView): void =>
        copyStrings(values, starts, positions?.subarray(from, to), from, offsets, target);
      return [offsets, { byteLength: offsets.at(-1)!, write }];
    },
  };
}

/** Without `positions`, the strings are those from `first` on. */
function copyStrings(
  values: DataView,
  starts: Int32Array,
  positions: Int32Array | undefined,
  first: number,
  offsets: Int32Array,
  target: DataView,
): void {
  const [lastSource, lastTarget] = [values.byteLength - STRIDE_BYTES, target.byteLength - STRIDE_BYTES];
  for (let slot = 0, count = offsets.length - 1; slot < count; slot++) {
    let to = offsets[slot]!;
    const end = offsets[slot + 1]!;
    if (to === end) continue;
    let from = starts[positions ? positions[slot]! : first + slot]! + LENGTH_BYTES;
    if (end - to >= BULK_COPY_BYTES || end > lastTarget || from + end - to > lastSource) {
      copyBytes(values, from, target, to, end - to);
      continue;
    }
    // Whole words are faster, and the next strings overwrite what they put past this one's end.
    for (; to < end; to += STRIDE_BYTES, from += STRIDE_BYTES) {
      target.setInt32(to, values.getInt32(from, true), true);
      target.setInt32(to + 4, values.getInt32(from + 4, true), true);
    }
  }
}
