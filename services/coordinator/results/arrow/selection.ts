import duckdb, { type Vector } from '@duckdb/node-bindings';

export const NULL_POSITION = -1;

/**
 * Which items of a DuckDB vector make up an Arrow array. The two differ because DuckDB's lists may overlap or skip
 * items, and because the memory behind a NULL is undefined: it must be neither followed nor sent to a client.
 */
export interface Selection {
  /** How many items the vector holds. */
  readonly size: number;
  /** For each Arrow slot, the position of its item in the vector, or `NULL_POSITION`. */
  readonly positions: Int32Array;
  /** Set if the slots are the vector's items in order and none is NULL, so that one copy moves them all. */
  readonly whole?: boolean;
}

export function selectAll(size: number): Selection {
  const positions = new Int32Array(size);
  for (let slot = 0; slot < size; slot++) positions[slot] = slot;
  return { size, positions, whole: true };
}

/** Adds the vector's own NULLs to those that the selection has from its parents. */
export function maskNulls(vector: Vector, selection: Selection): Selection {
  const { size } = selection;
  // The bindings return null, against their declared type, for a vector without a mask.
  const mask: Uint8Array | null = size === 0 ? null : duckdb.vector_get_validity(vector, Math.ceil(size / 8));
  if (!mask || mask.every((byte) => byte === 0xff)) return selection;
  const positions = selection.positions.slice();
  for (let slot = 0; slot < positions.length; slot++) {
    const position = positions[slot]!;
    if (position !== NULL_POSITION && !(mask[position >> 3]! & (1 << (position & 7)))) positions[slot] = NULL_POSITION;
  }
  return { size, positions };
}

/** Copies the selected items, of `width` bytes each, out of DuckDB's memory. NULL slots are zero. */
export function copyItems(vector: Vector, { size, positions, whole }: Selection, width: number): ArrayBuffer {
  if (size === 0) return new ArrayBuffer(positions.length * width);
  const data = duckdb.vector_get_data(vector, size * width);
  // The bindings have made a copy already.
  if (whole && data.byteLength === data.buffer.byteLength) return data.buffer as ArrayBuffer;
  const bytes = new Uint8Array(positions.length * width);
  if (width < 4) {
    gather(data, bytes, positions, width);
  } else {
    const words = new Int32Array(data.buffer, data.byteOffset, data.length / 4);
    gather(words, new Int32Array(bytes.buffer), positions, width / 4);
  }
  return bytes.buffer;
}

export function gather<T extends Uint8Array | Int32Array>(
  source: T,
  target: T,
  positions: Int32Array,
  stride: number,
): void {
  for (let slot = 0; slot < positions.length; slot++) {
    const position = positions[slot]!;
    if (position === NULL_POSITION) continue;
    for (let part = 0; part < stride; part++) target[slot * stride + part] = source[position * stride + part]!;
  }
}
