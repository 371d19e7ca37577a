import duckdb from '@duckdb/node-bindings';
import type { Binary, Utf8 } from 'apache-arrow';
import { offsetsOf, type Encoder } from './encoder.js';
import { copyItems } from './selection.js';

// DuckDB describes a string in 16 bytes: its length in 4, then up to 12 bytes of it, or a prefix and a pointer.
const HEADER_BYTES = 16;
const HEADER_WORDS = 4;
const INLINE_OFFSET = 4;
const POINTER_OFFSET = 8;
const MAX_INLINE_LENGTH = 12;

/** A shorter gap between two strings lies on their own memory pages, so a view may safely span it. */
const PAGE_BYTES = 4096;

/** Below this length, a loop costs less than the views that a bulk copy needs. */
export const BULK_COPY_BYTES = 128;

/** A view of DuckDB's memory from address `start`, with the long strings of the slots before `endSlot`. */
interface Span {
  readonly view: DataView;
  readonly start: number;
  readonly endSlot: number;
}

/** For the types whose bytes go to Arrow unchanged. */
export function byteStrings(type: Utf8 | Binary, column: string): Encoder {
  return {
    type,
    encode(vector, selection) {
      const headers = new DataView(copyItems(vector, selection, HEADER_BYTES));
      const offsets = offsetsOf(selection.positions.length, column, (slot) => lengthAt(headers, slot));
      const write = (target: DataView): void => concatenate(headers, offsets, target);
      return { buffers: [offsets, { byteLength: offsets.at(-1)!, write }] };
    },
  };
}

function concatenate(headers: DataView<ArrayBuffer>, offsets: Int32Array, target: DataView): void {
  const count = offsets.length - 1;
  const words = new Int32Array(headers.buffer);
  const lastWithRoom = target.byteLength - MAX_INLINE_LENGTH;
  let span: Span | undefined;
  for (let slot = 0; slot < count;) {
    const word = slot * HEADER_WORDS;
    const to = offsets[slot]!;
    if (words[word]! <= MAX_INLINE_LENGTH) {
      if (to > lastWithRoom) {
        copyBytes(headers, slot * HEADER_BYTES + INLINE_OFFSET, target, to, words[word]!);
      } else {
        // Whole words are faster, and the next strings overwrite what they put past this one's end.
        target.setInt32(to, words[word + 1]!, true);
        target.setInt32(to + 4, words[word + 2]!, true);
        target.setInt32(to + 8, words[word + 3]!, true);
      }
      slot++;
      continue;
    }
    if (!span || slot >= span.endSlot) span = spanFrom(headers, slot, count);
    const address = addressAt(headers, slot);
    // Strings often follow each other without a gap, and one copy then moves them all.
    do slot++;
    while (
      slot < span.endSlot &&
      lengthAt(headers, slot) > MAX_INLINE_LENGTH &&
      addressAt(headers, slot) === address + offsets[slot]! - to
    );
    copyBytes(span.view, address - span.start, target, to, offsets[slot]! - to);
  }
}

/** A native call costs far more than copying a string, so one call serves all the next strings that lie together. */
function spanFrom(headers: DataView<ArrayBuffer>, firstSlot: number, count: number): Span {
  let lowestSlot = firstSlot;
  let start = addressAt(headers, firstSlot);
  let end = start;
  let slot = firstSlot;
  for (; slot < count; slot++) {
    const length = lengthAt(headers, slot);
    if (length <= MAX_INLINE_LENGTH) continue;
    const address = addressAt(headers, slot);
    if (address - end >= PAGE_BYTES || start - (address + length) >= PAGE_BYTES) break;
    if (address < start) {
      start = address;
      lowestSlot = slot;
    }
    end = Math.max(end, address + length);
  }
  const bytes = duckdb.get_data_from_pointer(headers.buffer, lowestSlot * HEADER_BYTES + POINTER_OFFSET, end - start);
  return { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), start, endSlot: slot };
}

function lengthAt(headers: DataView, slot: number): number {
  return headers.getUint32(slot * HEADER_BYTES, true);
}

/** Addresses have 48 bits, so a number holds them exactly. */
function addressAt(headers: DataView, slot: number): number {
  const offset = slot * HEADER_BYTES + POINTER_OFFSET;
  return headers.getUint32(offset, true) + headers.getUint32(offset + 4, true) * 2 ** 32;
}

export function copyBytes(source: DataView, from: number, target: DataView, to: number, length: number): void {
  if (length >= BULK_COPY_BYTES) {
    new Uint8Array(target.buffer, target.byteOffset + to).set(
      new Uint8Array(source.buffer, source.byteOffset + from, length),
    );
    return;
  }
  let done = 0;
  for (; done + 4 <= length; done += 4) target.setInt32(to + done, source.getInt32(from + done, true), true);
  for (; done < length; done++) target.setUint8(to + done, source.getUint8(from + done));
}
