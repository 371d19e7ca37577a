/** Finds a column's values in a row group, where they are in the simple form in which a leaf writes a result. */
import { readRleBitPackedHybrid } from 'hyparquet/src/encoding.js';
import { deserializeTCompactProtocol } from 'hyparquet/src/thrift.js';
import { NULL_POSITION } from './selection.js';

export interface Cursor {
  readonly view: DataView;
  offset: number;
}

export interface StoredColumn {
  /** In Parquet's plain encoding: the values that are not NULL, or a dictionary. */
  readonly values: DataView;
  readonly valueCount: number;
  /** For each row, which of the values it has, or `NULL_POSITION`. Absent when each row has the next. */
  readonly positions?: Int32Array;
}

/** Parquet's PageHeader, by Thrift's numbers. */
interface PageHeader {
  /** Its size when decompressed, and as stored. */
  readonly field_2: number;
  readonly field_3: number;
  /** Of a data page, and of a dictionary: the count of values, and their encoding. */
  readonly field_5?: { readonly field_1: number; readonly field_2: number };
  readonly field_7?: { readonly field_1: number; readonly field_2: number };
}

const PLAIN = 0;
const REQUIRED = 0;
const DICTIONARY_ENCODINGS = [2, 8];

/** For each column of a part without nesting. One that DuckDB knew to have no NULL is stored without marks for them. */
export function nullableColumns(footerStart: Uint8Array): boolean[] {
  const view = new DataView(Uint8Array.from([...footerStart, 0]).buffer);
  const footer = deserializeTCompactProtocol({ view, offset: 0 }) as unknown as { field_2: { field_3: number }[] };
  return footer.field_2.slice(1).map(({ field_3: repetition }) => repetition !== REQUIRED);
}

/**
 * Reads a column without nesting, and moves the cursor past it. Gives undefined unless it is one uncompressed page of plain
 * values or of indexes into a dictionary.
 */
export function readColumn(cursor: Cursor, rows: number, isNullable: boolean): StoredColumn | undefined {
  const first = readPage(cursor);
  const dictionary = first?.header.field_7;
  const page = dictionary ? readPage(cursor) : first;
  const data = page?.header.field_5;
  if (!first || !page || data?.field_1 !== rows) return undefined;
  if (dictionary ? !DICTIONARY_ENCODINGS.includes(data.field_2) : data.field_2 !== PLAIN) return undefined;

  const body: Cursor = { view: page.body, offset: 0 };
  const isPresent = new Uint8Array(rows);
  if (isNullable) readRleBitPackedHybrid(body, 1, isPresent);
  else isPresent.fill(1);
  let present = rows;
  if (isPresent.includes(0)) for (let row = 0; row < rows; row++) present -= 1 - isPresent[row]!;

  let indexes: Int32Array | undefined;
  if (dictionary) {
    indexes = new Int32Array(present);
    if (present > 0) readRleBitPackedHybrid(body, body.view.getUint8(body.offset++), indexes, 0);
  }
  return {
    values: dictionary ? first.body : viewOf(body, body.view.byteLength - body.offset),
    valueCount: dictionary ? dictionary.field_1 : present,
    positions: present === rows ? indexes : spread(isPresent, indexes),
  };
}

function readPage(cursor: Cursor): { header: PageHeader; body: DataView } | undefined {
  const header = deserializeTCompactProtocol(cursor) as unknown as PageHeader;
  if (header.field_2 !== header.field_3) return undefined;
  const body = viewOf(cursor, header.field_2);
  cursor.offset += header.field_2;
  return { header, body };
}

function viewOf({ view, offset }: Cursor, length: number): DataView {
  return new DataView(view.buffer, view.byteOffset + offset, length);
}

function spread(isPresent: Uint8Array, indexes: Int32Array | undefined): Int32Array {
  const positions = new Int32Array(isPresent.length);
  for (let row = 0, next = 0; row < positions.length; row++)
    positions[row] = isPresent[row] ? (indexes ? indexes[next++]! : next++) : NULL_POSITION;
  return positions;
}
