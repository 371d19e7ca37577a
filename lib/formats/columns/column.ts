/** The columns of a file that DuckDB cannot read, in a form that does not depend on its format. */
import { sum } from '../../basics/collections.js';

export interface Column {
  readonly name: string;
  /** Its field id in a table format. */
  readonly id?: number;
  readonly type: ColumnType;
  /** A struct's fields, a list's element, or a map's key and value. */
  readonly children: readonly Column[];
}

type Scalar = 'boolean' | 'int8' | 'int16' | 'int32' | 'int64' | 'float' | 'double' | 'string' | 'binary' | 'uuid';

/** A date counts days, and a time microseconds. */
export type ColumnType =
  | { readonly kind: Scalar | 'date' | 'time' }
  | { readonly kind: 'decimal'; readonly precision: number; readonly scale: number }
  | { readonly kind: 'timestamp'; readonly hasNanoseconds: boolean; readonly isInstant: boolean }
  | { readonly kind: 'struct' | 'list' | 'map' };

/** A decimal of more digits is 16 big-endian bytes, and not a 64-bit number. */
export const MOST_SHORT_DIGITS = 18;

/** Some values of a column. A NULL takes no room but in `present`, and has nothing in any child. */
export interface Vector {
  /** 1 or 0 for each value. Absent when none is NULL. */
  readonly present?: Uint8Array;
  /** A leaf's values, or its dictionary, in Parquet's plain encoding. A boolean takes a byte. */
  readonly bytes?: Uint8Array;
  readonly dictionary?: { readonly size: number; readonly indexes: Int32Array | Uint16Array | Uint8Array };
  /** Of each list or map. */
  readonly lengths?: Int32Array;
  readonly children?: readonly Vector[];
}

export function leavesOf(column: Column): Column[] {
  return column.children.length === 0 ? [column] : column.children.flatMap(leavesOf);
}

export function countLeaves(columns: readonly Column[]): number {
  return sum(columns, (column) => leavesOf(column).length);
}

/** The bytes of one value, where all have as many. */
export function widthOf(type: ColumnType): number | undefined {
  switch (type.kind) {
    case 'boolean':
      return 1;
    case 'int8':
    case 'int16':
    case 'int32':
    case 'date':
    case 'float':
      return 4;
    case 'int64':
    case 'double':
    case 'time':
    case 'timestamp':
      return 8;
    case 'decimal':
      return type.precision > MOST_SHORT_DIGITS ? 16 : 8;
    case 'uuid':
      return 16;
    default:
      return undefined;
  }
}

/** The plain encoding of an integer, which is a decimal's digits, as a value of the type. */
export function integerBytes(type: ColumnType, value: bigint): Buffer {
  const bytes = Buffer.alloc(widthOf(type) ?? 0);
  writeInteger(new DataView(bytes.buffer, bytes.byteOffset), 0, bytes.length, value);
  return bytes;
}

export function writeInteger(view: DataView, at: number, width: number, value: bigint): void {
  if (width === 4) return view.setInt32(at, Number(value), true);
  if (width === 8) return view.setBigInt64(at, value, true);
  view.setBigInt64(at, value >> 64n);
  view.setBigUint64(at + 8, value);
}

/** The values of `vector` stand where `slots` has a 1, and the rest are NULL. */
export function spread(vector: Vector, slots: Uint8Array | undefined): Vector {
  const { present } = vector;
  if (!slots || !present) return { ...vector, present: slots ?? present };
  let next = 0;
  return { ...vector, present: slots.map((slot) => slot && (present[next++] ?? 0)) };
}
