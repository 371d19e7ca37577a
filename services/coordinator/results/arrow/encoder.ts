import type { Vector } from '@duckdb/node-bindings';
import { DataType, Field } from 'apache-arrow';
import { NunatakError } from '../../../../lib/errors.js';
import { maskNulls, NULL_POSITION, type Selection } from './selection.js';

/** Bytes that are put together in the message itself, which saves making them apart and copying them. */
export interface LateBytes {
  readonly byteLength: number;
  write(target: DataView): void;
}

/** One column of a record batch, or one child of a column, with its buffers in the order of Arrow's layout. */
export interface ArrowArray {
  readonly length: number;
  readonly nullCount: number;
  readonly buffers: readonly (ArrayBufferView | LateBytes)[];
  readonly children?: readonly ArrowArray[];
}

/** Turns vectors of one DuckDB type into arrays of one Arrow type. */
export interface Encoder {
  readonly type: DataType;
  readonly metadata?: Map<string, string>;
  /** For a type of fixed width: the bytes of an item as DuckDB holds it, and what makes Arrow's buffer of such items. */
  readonly items?: { readonly width: number; convert(items: ArrayBuffer): ArrayBufferView };
  /** Returns all that follows the validity bitmap. `LateBytes` need the vector until they are written. Every NULL is marked in `selection`. */
  encode(vector: Vector, selection: Selection): Pick<ArrowArray, 'buffers' | 'children'>;
}

const NO_BYTES = new Uint8Array(0);

export function fieldOf(name: string, encoder: Encoder, nullable = true): Field {
  return new Field(name, encoder.type, nullable, encoder.metadata);
}

export function encodeVector(encoder: Encoder, vector: Vector, wanted: Selection): ArrowArray {
  const { length } = wanted.positions;
  // Arrow's null type is the one that has no validity bitmap.
  if (DataType.isNull(encoder.type)) return { length, nullCount: length, buffers: [] };
  const selection = maskNulls(vector, wanted);
  const { bitmap, nullCount } = validityOf(selection.whole ? undefined : selection.positions);
  const { buffers, children } = encoder.encode(vector, selection);
  return { length, nullCount, buffers: [bitmap, ...buffers], children };
}

export function validityOf(positions: Int32Array | undefined): { bitmap: Uint8Array; nullCount: number } {
  if (!positions?.includes(NULL_POSITION)) return { bitmap: NO_BYTES, nullCount: 0 };
  const bitmap = new Uint8Array(Math.ceil(positions.length / 8));
  let nullCount = 0;
  for (let slot = 0; slot < positions.length; slot++) {
    if (positions[slot] === NULL_POSITION) nullCount++;
    else bitmap[slot >> 3]! |= 1 << (slot & 7);
  }
  return { bitmap, nullCount };
}

/** The running totals of `lengthOf`, by which Arrow delimits strings and lists. */
export function offsetsOf(count: number, column: string, lengthOf: (slot: number) => number): Int32Array {
  const offsets = new Int32Array(count + 1);
  let total = 0;
  for (let slot = 0; slot < count; slot++) offsets[slot + 1] = total += lengthOf(slot);
  if (total >= 2 ** 31) {
    throw new NunatakError(
      'LIMIT_EXCEEDED',
      `Column "${column}" needs 2 GiB or more in one Arrow record batch. Select shorter values or use another format.`,
    );
  }
  return offsets;
}

export function doesNotFit(column: string, what: string): NunatakError {
  return new NunatakError(
    'UNSUPPORTED',
    `Column "${column}" holds ${what}, which Arrow cannot represent. Cast the column to VARCHAR.`,
  );
}
