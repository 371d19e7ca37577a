/** Text and bytes, in Parquet's plain encoding: each value follows its length. */
import type { Vector } from '../columns/column.js';
import type { Allowance } from '../columns/faults.js';
import type { Stream } from './stream.js';

export function readStrings(stream: Stream, lengths: Int32Array, allowance: Allowance): Uint8Array {
  const bytes = new Uint8Array(allowance.take(lengths.reduce((all, length) => all + 4 + length, 0)));
  const view = new DataView(bytes.buffer);
  // The values are read to the end, and each then moves forward to make room for the lengths that are to come.
  let from = 4 * lengths.length;
  stream.copyTo(bytes.subarray(from));
  for (let row = 0, to = 0; row < lengths.length; row++) {
    const length = lengths[row] ?? 0;
    bytes.copyWithin(to + 4, from, (from += length));
    view.setInt32(to, length, true);
    to += 4 + length;
  }
  return bytes;
}

/** A stripe's distinct values. */
export class Dictionary {
  private readonly bytes: Uint8Array;
  /** Where each entry begins, and where the last ends. */
  private readonly starts: Int32Array;

  constructor(stream: Stream, lengths: Int32Array, allowance: Allowance) {
    this.bytes = readStrings(stream, lengths, allowance);
    const starts = new Int32Array(lengths.length + 1);
    lengths.forEach((length, at) => (starts[at + 1] = (starts[at] ?? 0) + 4 + length));
    this.starts = starts;
  }

  /** Each row group would hold the whole dictionary, so a large one gives the values themselves. */
  lookUp(indexes: Int32Array, allowance: Allowance): Vector {
    const { bytes, starts } = this;
    const total = indexes.reduce((all, index) => all + (starts[index + 1] ?? 0) - (starts[index] ?? 0), 0);
    if (2 * bytes.length < total) return { bytes, dictionary: { size: starts.length - 1, indexes } };
    const values = new Uint8Array(allowance.take(total));
    let to = 0;
    for (const index of indexes)
      for (let from = starts[index] ?? 0, end = starts[index + 1] ?? 0; from < end;) values[to++] = bytes[from++] ?? 0;
    return { bytes: values };
  }
}
