/**
 * Makes a record batch straight from a stored row group. For the commonest types, Parquet's plain values are Arrow's already,
 * and by way of DuckDB they would be copied five times more.
 */
import { DuckDBTypeId as Id, type DuckDBType } from '@duckdb/node-api';
import type { RowGroup } from '../result-reader.js';
import { copyBytes } from './byte-strings.js';
import { type ArrowArray, type Encoder, type LateBytes, validityOf } from './encoder.js';
import { recordBatchMessage } from './ipc-message.js';
import { gather, NULL_POSITION } from './selection.js';
import { type Cursor, nullableColumns, readColumn, type StoredColumn } from './stored-column.js';

/** Gives what follows the validity bitmap, or undefined for a column that is not as it expects. */
export type Transcoder = (column: StoredColumn, rows: number, mostBytes: number) => ArrowArray['buffers'] | undefined;

/** Parquet stores these as DuckDB holds them in memory, but for widening to four bytes. */
const SAME_BITS = new Set([
  ...[Id.TINYINT, Id.SMALLINT, Id.INTEGER, Id.BIGINT, Id.UTINYINT, Id.USMALLINT, Id.UINTEGER, Id.UBIGINT],
  ...[Id.FLOAT, Id.DOUBLE, Id.DECIMAL, Id.DATE, Id.TIME, Id.TIMESTAMP, Id.TIMESTAMP_NS, Id.TIMESTAMP_TZ],
]);
const LENGTH_BYTES = 4;

export function transcoderFor({ typeId }: DuckDBType, { items }: Encoder): Transcoder | undefined {
  if (typeId === Id.VARCHAR || typeId === Id.BLOB) return strings;
  if (!items || items.width > 8 || !(typeId === Id.BOOLEAN || SAME_BITS.has(typeId))) return undefined;
  return (column, rows) => {
    const bytes = typeId === Id.BOOLEAN ? booleans(column, rows) : numbers(column, rows, items.width);
    return bytes && [items.convert(bytes)];
  };
}

/** Gives undefined for a row group that DuckDB has to read: one in another form, or whose text would pass `mostBytes`. */
export function transcode(
  transcoders: readonly Transcoder[],
  { bytes, rows, footerStart }: RowGroup,
  mostBytes: number,
): Uint8Array | undefined {
  const cursor: Cursor = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
  const arrays: ArrowArray[] = [];
  const nullable = nullableColumns(footerStart);
  for (const [index, transcoder] of transcoders.entries()) {
    const column = readColumn(cursor, rows, nullable[index] ?? true);
    const buffers = column && transcoder(column, rows, mostBytes);
    if (!buffers) return undefined;
    for (const { byteLength } of buffers) mostBytes -= byteLength;
    if (mostBytes < 0) return undefined;
    const { bitmap, nullCount } = validityOf(column.positions);
    arrays.push({ length: rows, nullCount, buffers: [bitmap, ...buffers] });
  }
  return cursor.offset === bytes.length ? recordBatchMessage(rows, arrays) : undefined;
}

function numbers(
  { values, valueCount, positions }: StoredColumn,
  rows: number,
  width: number,
): ArrayBuffer | undefined {
  const stride = Math.max(1, width / 4);
  if (values.byteLength !== 4 * stride * valueCount) return undefined;
  // A copy, since words have to be aligned.
  let words = new Int32Array(new Uint8Array(values.buffer, values.byteOffset, values.byteLength).slice().buffer);
  if (positions) gather(words, (words = new Int32Array(rows * stride)), positions, stride);
  return (width === 1 ? new Int8Array(words) : width === 2 ? new Int16Array(words) : words).buffer;
}

function booleans({ values, valueCount, positions }: StoredColumn, rows: number): ArrayBuffer | undefined {
  if (values.byteLength !== Math.ceil(valueCount / 8)) return undefined;
  const bytes = new Uint8Array(rows);
  for (let row = 0; row < rows; row++) {
    const position = positions ? positions[row]! : row;
    if (position !== NULL_POSITION) bytes[row] = (values.getUint8(position >> 3) >> (position & 7)) & 1;
  }
  return bytes.buffer;
}

/** Each is stored after its length. */
function strings(
  { values, valueCount, positions }: StoredColumn,
  rows: number,
  mostBytes: number,
): [Int32Array, LateBytes] | undefined {
  const starts = new Int32Array(valueCount + 1);
  for (let index = 0, at = 0; index < valueCount; index++)
    starts[index + 1] = at += LENGTH_BYTES + values.getInt32(at, true);
  if (starts[valueCount] !== values.byteLength) return undefined;

  const offsets = new Int32Array(rows + 1);
  let byteLength = 0;
  for (let row = 0; row < rows; row++) {
    const position = positions ? positions[row]! : row;
    if (position !== NULL_POSITION) byteLength += starts[position + 1]! - starts[position]! - LENGTH_BYTES;
    offsets[row + 1] = byteLength;
  }
  if (!(byteLength <= mostBytes)) return undefined;
  return [offsets, { byteLength, write: (target) => writeStrings(values, starts, positions, offsets, target) }];
}

function writeStrings(
  values: DataView,
  starts: Int32Array,
  positions: Int32Array | undefined,
  offsets: Int32Array,
  target: DataView,
): void {
  for (let row = 0; row < offsets.length - 1; row++) {
    const length = offsets[row + 1]! - offsets[row]!;
    if (length > 0)
      copyBytes(values, starts[positions ? positions[row]! : row]! + LENGTH_BYTES, target, offsets[row]!, length);
  }
}
