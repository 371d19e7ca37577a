/** Encodes a leaf as a Parquet column chunk of one uncompressed page, which is what DuckDB scans fastest. */
import { sum } from '../../basics/collections.js';
import { varInt } from '../parquet-format.js';
import { integerBytes, type Vector, widthOf } from './column.js';
import { thriftBytes } from './parquet-metadata.js';
import type { Leaf, Levels } from './shred.js';

const [PLAIN, RLE, RLE_DICTIONARY] = [0, 3, 8];
const [DATA_PAGE, DICTIONARY_PAGE] = [0, 2];
const INTEGERS = new Set(['int8', 'int16', 'int32', 'int64', 'date', 'decimal', 'time']);

interface EncodedChunk {
  readonly parts: readonly Uint8Array[];
  readonly dictionaryBytes: number;
  readonly bounds?: readonly [Uint8Array, Uint8Array];
}

export function encodeChunk({ type, vector, count, repetitions, definitions }: Leaf): EncodedChunk {
  const width = widthOf(type) ?? 0;
  const range = INTEGERS.has(type.kind) && width <= 8 ? rangeOf(wordsOf(vector), width / 4) : undefined;
  const { bytes = new Uint8Array(), dictionary } = (range && narrowed(wordsOf(vector), width / 4, range)) ?? vector;
  const values = dictionary ? indexParts(dictionary) : [type.kind === 'boolean' ? packBits(bytes, 1) : bytes];
  const encodings = { field_2: dictionary ? RLE_DICTIONARY : PLAIN, field_3: RLE, field_4: RLE };
  const levels = [...levelParts(repetitions, count), ...levelParts(definitions, count)];
  const data = page(DATA_PAGE, { field_5: { field_1: count, ...encodings } }, [...levels, ...values]);
  const head = dictionary
    ? page(DICTIONARY_PAGE, { field_7: { field_1: dictionary.size, field_2: PLAIN } }, [bytes])
    : [];
  return {
    parts: [...head, ...data],
    dictionaryBytes: sum(head, ({ length }) => length),
    bounds: range && [integerBytes(type, BigInt(range[0])), integerBytes(type, BigInt(range[1]))],
  };
}

function page(kind: number, header: object, parts: readonly Uint8Array[]): Uint8Array[] {
  const size = sum(parts, ({ length }) => length);
  return [thriftBytes({ field_1: kind, field_2: size, field_3: size, ...header }), ...parts];
}

function wordsOf({ bytes = new Uint8Array() }: Vector): Int32Array {
  return new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);
}

/** The least and the greatest of integers of one or two words, if there are any and all fit in one word. */
function rangeOf(words: Int32Array, step: number): [number, number] | undefined {
  let least = words[0] ?? 0;
  let most = least;
  for (let at = 0; at < words.length; at += step) {
    const value = words[at] ?? 0;
    if (step === 2 && words[at + 1] !== value >> 31) return undefined;
    if (value < least) least = value;
    if (value > most) most = value;
  }
  return words.length > 0 ? [least, most] : undefined;
}

/** Integers of a narrow range take one or two bytes each, as indexes into a dictionary of the whole range. */
function narrowed(words: Int32Array, step: number, [least, most]: [number, number]): Vector | undefined {
  const [size, count] = [most - least + 1, words.length / step];
  if (size > Math.min(count / 8, 2 ** 16)) return undefined;
  const indexes = size <= 2 ** 8 ? new Uint8Array(count) : new Uint16Array(count);
  for (let at = 0; at < count; at++) indexes[at] = (words[at * step] ?? 0) - least;
  const entries = new Int32Array(size * step);
  for (let at = 0; at < size; at++) {
    entries[at * step] = least + at;
    if (step === 2) entries[at * step + 1] = (least + at) >> 31;
  }
  return { bytes: new Uint8Array(entries.buffer), dictionary: { size, indexes } };
}

/** Whole bytes need no packing. */
function indexParts({ size, indexes }: NonNullable<Vector['dictionary']>): Uint8Array[] {
  const packed = new (size <= 2 ** 8 ? Uint8Array : size <= 2 ** 16 ? Uint16Array : Int32Array)(
    Math.ceil(indexes.length / 8) * 8,
  );
  packed.set(indexes);
  return [Uint8Array.of(8 * packed.BYTES_PER_ELEMENT, ...packedHeader(indexes.length)), new Uint8Array(packed.buffer)];
}

function levelParts({ most, values }: Levels, count: number): Uint8Array[] {
  if (most === 0) return [];
  const parts = values
    ? [Uint8Array.from(packedHeader(count)), packBits(values, 32 - Math.clz32(most))]
    : [Uint8Array.of(...varInt(2 * count), most)];
  return [new Uint8Array(Uint32Array.of(sum(parts, ({ length }) => length)).buffer), ...parts];
}

/** Of a run that is packed in groups of eight. */
function packedHeader(count: number): number[] {
  return varInt(2 * Math.ceil(count / 8) + 1);
}

function packBits(values: Uint8Array, width: number): Uint8Array {
  const packed = new Uint8Array(Math.ceil(values.length / 8) * width);
  let [pending, bits, next] = [0, 0, 0];
  for (let at = 0; at < values.length; at++) {
    pending |= (values[at] ?? 0) << bits;
    if ((bits += width) < 8) continue;
    packed[next++] = pending;
    pending >>= 8;
    bits -= 8;
  }
  if (bits > 0) packed[next] = pending;
  return packed;
}
