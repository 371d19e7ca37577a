/** Reads a stripe's streams into vectors, a row group at a time. */
import { present } from '../../basics/collections.js';
import type { Range } from '../../basics/ranges.js';
import { spread, type Vector, widthOf } from '../columns/column.js';
import { type Batches, type ReadNow, rowsOfGroups } from '../columns/decodable.js';
import { Allowance, corrupt } from '../columns/faults.js';
import { BitRuns, ByteRuns } from './byte-runs.js';
import { toGregorian } from './calendar.js';
import { codecOf } from './codecs.js';
import { readDecimals } from './decimals.js';
import { IntegerRuns } from './integer-runs.js';
import type { OrcColumn } from './schema.js';
import { Stream } from './stream.js';
import { Dictionary, readStrings } from './strings.js';
import { type OrcJob, STREAMS } from './stripe-streams.js';
import { offsetsOf } from './time-zones.js';
import { combineTimestamps } from './timestamps.js';

const MOST_INT = 2 ** 31 - 1;
const MOST_SCALE = 100;

/** Gives the next `count` values. */
type Reader = (count: number, allowance: Allowance) => Vector;
type Open = (range: Range | undefined) => Stream;

export async function* decodeOrc(job: OrcJob, read: ReadNow): Batches {
  const codec = await codecOf(job.compression);
  const open: Open = (range = [0, 0]) => new Stream(read, range, codec);
  const reader = withNulls(readerOf(job.columns[0].column, job, open), job.rootPresent, open);
  for (const rows of rowsOfGroups(job)) yield { rows, vectors: [reader(rows, new Allowance(job.batchBytes))] };
}

function readerOf(column: OrcColumn, job: OrcJob, open: Open): Reader {
  const values = valueReader(column, job, open);
  const width = widthOf(column.type) ?? 4;
  const charged: Reader = (count, allowance) => values(allowance.take(count * width) / width, allowance);
  return withNulls(charged, job.storage.get(column.index)?.streams.get(STREAMS.present), open);
}

function withNulls(reader: Reader, range: Range | undefined, open: Open): Reader {
  if (!range) return reader;
  const bits = new BitRuns(open(range));
  return (count, allowance) => readAt(bits.read(allowance.take(count)), reader, allowance);
}

/** Reads a value for each 1 of `slots`, and makes the rest NULL. */
function readAt(slots: Uint8Array, reader: Reader, allowance: Allowance): Vector {
  let count = 0;
  for (let at = 0; at < slots.length; at++) count += slots[at] ?? 0;
  return spread(reader(count, allowance), count < slots.length ? slots : undefined);
}

/** For values that are not NULL. */
function valueReader(column: OrcColumn, job: OrcJob, open: Open): Reader {
  const { type, stored } = column;
  const { streams, runVersion, dictionarySize } = present(job.storage.get(column.index), 'a column');
  const stream = (kind: keyof typeof STREAMS): Stream => open(streams.get(STREAMS[kind]));
  const runs = (kind: keyof typeof STREAMS, isSigned: boolean): IntegerRuns =>
    new IntegerRuns(stream(kind), isSigned, runVersion);
  const longs = (): Reader => {
    const data = runs('data', true);
    return (count) => leaf(data.readLongs(count));
  };
  const children = column.children.slice(stored === 'union' ? 1 : 0).map((child) => readerOf(child, job, open));
  if (stored === 'union') return unionReader(new ByteRuns(stream('data')), children);
  if (dictionarySize !== undefined && type.kind !== 'string' && type.kind !== 'binary')
    throw corrupt(`the column ${column.name} has a dictionary, and holds no text`);

  switch (type.kind) {
    case 'boolean': {
      const bits = new BitRuns(stream('data'));
      return (count) => leaf(bits.read(count));
    }
    case 'int8': {
      const bytes = new ByteRuns(stream('data'));
      return (count) => leaf(new Int32Array(new Int8Array(bytes.read(count).buffer)));
    }
    case 'int16':
    case 'int32':
    case 'date': {
      const [data, most] = [runs('data', true), type.kind === 'int16' ? 2 ** 15 - 1 : MOST_INT];
      return (count) => {
        const values = data.readInts(count, -most - 1, most);
        if (type.kind === 'date' && job.isJulian)
          for (let at = 0; at < count; at++) values[at] = toGregorian(values[at] ?? 0);
        return leaf(values);
      };
    }
    case 'int64':
    case 'time':
      return longs();
    case 'float':
    case 'double': {
      const data = stream('data');
      return (count) => leaf(data.copyTo(new Uint8Array(count * (widthOf(type) ?? 0))));
    }
    case 'decimal': {
      const [data, scales] = [stream('data'), runs('secondary', true)];
      return (count) => leaf(readDecimals(type, data, scales.readInts(count, -MOST_SCALE, MOST_SCALE)));
    }
    case 'timestamp': {
      if (stored === 'int64') return longs();
      const [seconds, fractions] = [runs('data', true), runs('secondary', false)];
      const offsets = offsetsOf(type.isInstant ? 'UTC' : job.zone, job.isJava);
      const clock = { offsets, isJulian: job.isJulian, hasNanoseconds: type.hasNanoseconds };
      return (count) => leaf(combineTimestamps(seconds.readLongs(count), fractions.readLongs(count), clock));
    }
    case 'string':
    case 'binary':
    case 'uuid': {
      const lengths = runs('length', false);
      if (dictionarySize === undefined) {
        const data = stream('data');
        return (count, allowance) => leaf(readStrings(data, lengths.readInts(count, 0, MOST_INT), allowance));
      }
      const [own, indexes] = [new Allowance(job.batchBytes), runs('data', false)];
      const sizes = lengths.readInts(own.take(8 * dictionarySize) / 8, 0, MOST_INT);
      const dictionary = new Dictionary(stream('dictionary'), sizes, own);
      return (count, allowance) => dictionary.lookUp(indexes.readInts(count, 0, dictionarySize - 1), allowance);
    }
    case 'struct':
      return (count, allowance) => ({ children: children.map((child) => child(count, allowance)) });
    case 'list':
    case 'map': {
      const sizes = runs('length', false);
      return (count, allowance) => {
        const lengths = sizes.readInts(count, 0, MOST_INT);
        const total = lengths.reduce((all, length) => all + length, 0);
        return { lengths, children: children.map((child) => child(total, allowance)) };
      };
    }
  }
}

function unionReader(bytes: ByteRuns, members: readonly Reader[]): Reader {
  return (count, allowance) => {
    const tags = bytes.read(count);
    if (tags.some((tag) => tag >= members.length)) throw corrupt('a union has a tag for none of its types');
    allowance.take(count * members.length);
    const slotsOf = (member: number): Uint8Array => tags.map((tag) => Number(tag === member));
    return {
      children: [leaf(new Int32Array(tags)), ...members.map((reader, at) => readAt(slotsOf(at), reader, allowance))],
    };
  };
}

function leaf({ buffer, byteOffset, byteLength }: ArrayBufferView): Vector {
  return { bytes: new Uint8Array(buffer, byteOffset, byteLength) };
}
