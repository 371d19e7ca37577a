import { sbbfContains } from 'hyparquet/src/bloom.js';
import { xxhash64 } from 'hyparquet/src/xxhash.js';
import { firstIndex, present } from '../../basics/collections.js';
import { closeGaps, lengthOf, type Range, totalLength } from '../../basics/ranges.js';
import { bigEndian } from '../../formats/big-endian.js';
import type { Value } from '../bounds.js';
import type { ReadRange } from './footer-bytes.js';
import { type StoredForm, storedFormOf } from './parquet-bounds.js';
import type { FooterColumn } from './parquet-footer.js';
import { cursorOver, readThrift } from './thrift.js';

/** parquet.thrift's `BloomFilterHeader`: its size, and its algorithm, hash and compression, of which the first are known. */
interface RawHeader {
  field_1: number;
  field_2?: { field_1?: object };
  field_3?: { field_1?: object };
  field_4?: { field_1?: object };
}

const BLOCK_BYTES = 32;
/** It holds the header, and all of a small filter. */
const FIRST_READ_BYTES = 256;
const MOST_REQUESTS = 32;
const WIDEST_DECIMAL_BYTES = 16;

interface BloomProbe {
  readonly filter: Range;
  readonly column: FooterColumn;
  /** What DuckDB reads the column as. */
  readonly type: string;
  /** The filter is left unread rather than cost more. */
  readonly mostBytes: number;
}

/** Those of the values that the chunk cannot hold. A value falls in one block, so a filter is seldom read whole. */
export async function absentValues(probe: BloomProbe, values: readonly Value[], read: ReadRange): Promise<Set<Value>> {
  const { filter, column, type, mostBytes } = probe;
  const form = storedFormOf(column, type);
  if (!form) return new Set();
  const candidates = values
    .map((value) => ({ value, hashes: encodings(value, form, column).map((bytes) => xxhash64(bytes)) }))
    .filter(({ hashes }) => hashes.length > 0);
  if (candidates.length === 0) return new Set();
  const first = await read(filter[0], lengthOf(headOf(filter)));
  const header = readHeader(first, lengthOf(filter));
  if (!header) return new Set();

  const blockOf = (hash: bigint): Range => {
    const start = header.length + Number(((hash >> 32n) * BigInt(header.blocks)) >> 32n) * BLOCK_BYTES;
    return [start, start + BLOCK_BYTES];
  };
  const blocks = candidates.flatMap(({ hashes }) => hashes.map(blockOf));
  const ranges = closeGaps(blocks, (width, count) => count > MOST_REQUESTS || width <= mostBytes / MOST_REQUESTS / 2);
  if (totalLength(ranges) > Math.max(mostBytes, MOST_REQUESTS * BLOCK_BYTES)) return new Set();
  const pieces = await Promise.all(
    ranges.map(async ([start, end]) =>
      end <= first.length ? first.subarray(start) : read(filter[0] + start, end - start),
    ),
  );
  const mayHold = (hash: bigint): boolean => {
    const [start] = blockOf(hash);
    const index = firstIndex(ranges.length, (at) => (ranges[at]?.[1] ?? 0) > start);
    const block = present(pieces[index], 'a block').subarray(start - (ranges[index]?.[0] ?? 0));
    return sbbfContains(
      Uint32Array.from({ length: BLOCK_BYTES / 4 }, (_, word) => block.readUInt32LE(4 * word)),
      hash,
    );
  };
  return new Set(candidates.filter(({ hashes }) => !hashes.some(mayHold)).map(({ value }) => value));
}

function readHeader(bytes: Uint8Array, filterBytes: number): { length: number; blocks: number } | undefined {
  try {
    const cursor = cursorOver(bytes);
    const { field_1: size, field_2: algorithm, field_3: hash, field_4: compression } = readThrift(cursor) as RawHeader;
    const isKnown = algorithm?.field_1 && hash?.field_1 && compression?.field_1;
    const fits = size > 0 && size % BLOCK_BYTES === 0 && cursor.offset + size <= filterBytes;
    return isKnown && fits ? { length: cursor.offset, blocks: size / BLOCK_BYTES } : undefined;
  } catch {
    return undefined;
  }
}

/** Every way in which the column can store a value that equals this one. There is none when that is not certain. */
function encodings(value: Value, form: StoredForm, { fixedLength }: FooterColumn): Buffer[] {
  if (typeof value === 'string') return form.kind === 'bytes' ? [Buffer.from(value, 'latin1')] : [];
  if (typeof value === 'bigint') {
    // A value that does not fit is in no row, so whatever the filter says of what is left of it is safe.
    if (form.kind === 'integer') return [bigEndian(value / form.unit, form.width).reverse()];
    // A decimal of no fixed length may be padded in any way.
    return form.kind === 'decimal' && fixedLength && fixedLength <= WIDEST_DECIMAL_BYTES
      ? [bigEndian(value, fixedLength)]
      : [];
  }
  if (form.kind !== 'float' || Number.isNaN(value)) return [];
  // The two zeros are equal, and hash differently.
  return (value === 0 ? [0, -0] : [value]).map((each) => {
    const bytes = Buffer.alloc(8);
    return bytes.subarray(0, form.width === 4 ? bytes.writeFloatLE(each) : bytes.writeDoubleLE(each));
  });
}

/** What every probe of a filter reads first. */
export function headOf([start, end]: Range): Range {
  return [start, Math.min(end, start + FIRST_READ_BYTES)];
}
