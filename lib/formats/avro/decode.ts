/** Reads Avro's rows into a vector for each wanted column. */
import { present } from '../../basics/collections.js';
import { lengthOf } from '../../basics/ranges.js';
import { fromBigEndian } from '../big-endian.js';
import { type ColumnType, integerBytes, type Vector, widthOf } from '../columns/column.js';
import type { Batches, ReadNow } from '../columns/decodable.js';
import { Allowance } from '../columns/faults.js';
import { Growing } from '../columns/growing.js';
import { type AvroColumn, branchesOf } from './columns.js';
import { checkUsedUp, readBlock, unpackBlock } from './container.js';
import { AvroError, Cursor } from './cursor.js';
import type { AvroJob } from './data-file.js';
import { type Decoder, eachBranch, eachField, eachItem } from './decoders.js';
import type { AvroType } from './schema.js';

const WORD = 2 ** 32;

interface Builder {
  readonly read: Decoder;
  addNull(): void;
  finish(): Vector;
}

export async function* decodeAvro(job: AvroJob, read: ReadNow): Batches {
  const allowance = new Allowance();
  const builders = new Map(job.columns.map(({ position, column }) => [position, builderOf(column, allowance)]));
  const readRow = rowReader(job.schema, builders);
  const file = new Cursor(read(job.ranges[0][0], lengthOf(job.ranges[0])));
  let rows = 0;
  while (file.remaining > 0) {
    const block = readBlock(file, job.sync);
    const cursor = await unpackBlock(block, job.codec);
    for (let row = 0; row < block.count; row++) readRow(cursor);
    checkUsedUp(cursor);
    rows += block.count;
  }
  yield { rows, vectors: [...builders.values()].map((builder) => builder.finish()) };
}

function rowReader(type: AvroType, builders: ReadonlyMap<number, Builder>): Decoder {
  if (type.kind === 'union') return eachBranch(type.branches.map((branch) => rowReader(branch, builders)));
  if (type.kind === 'null') return () => builders.forEach((builder) => builder.addNull());
  let position = 0;
  return eachField(type, () => builders.get(position++)?.read);
}

function builderOf(column: AvroColumn, allowance: Allowance): Builder {
  const [flags, values] = [new Growing(allowance), new Growing(allowance)];
  const children = column.children.map((child) => builderOf(child, allowance));
  const types = branchesOf(column.encoded);
  const addNull = (): void => flags.addByte(0);
  const branchReader = (type: AvroType): Decoder => {
    if (type.kind === 'null') return addNull;
    const own = children[types.indexOf(type)];
    const readValue: Decoder =
      types.length > 1
        ? (cursor) => children.forEach((child) => (child === own ? child.read(cursor) : child.addNull()))
        : valueReader(column.type, type, values, children);
    return (cursor) => {
      flags.addByte(1);
      readValue(cursor);
    };
  };
  const { encoded, type } = column;
  return {
    read: encoded.kind === 'union' ? eachBranch(encoded.branches.map(branchReader)) : branchReader(encoded),
    addNull,
    finish() {
      const bytes = values.written;
      const isRepeated = type.kind === 'list' || type.kind === 'map';
      return {
        present: flags.written.includes(0) ? flags.written : undefined,
        ...(isRepeated ? { lengths: new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4) } : { bytes }),
        children: children.map((child) => child.finish()),
      };
    },
  };
}

/** `values` takes a leaf's values, or the lengths of lists and maps. */
function valueReader(type: ColumnType, encoded: AvroType, values: Growing, children: readonly Builder[]): Decoder {
  const readChildren: Decoder = (cursor) => {
    for (const child of children) child.read(cursor);
  };
  const lengthAt = (cursor: Cursor): number => (encoded.kind === 'fixed' ? encoded.size : cursor.number());
  const { symbols, logicalType } = encoded.attributes ?? {};
  switch (type.kind) {
    case 'struct':
      return readChildren;
    case 'list':
    case 'map': {
      let count = 0;
      const readItems = eachItem((cursor) => {
        readChildren(cursor);
        count++;
      });
      return (cursor) => {
        count = 0;
        readItems(cursor);
        values.addInt(count);
      };
    }
    case 'boolean':
      return (cursor) => values.addByte(within(cursor.bytes[cursor.skip(1)] ?? 0, 0, 1));
    case 'float':
    case 'double':
    case 'uuid': {
      const width = present(widthOf(type), 'a width');
      return (cursor) => values.addBytes(cursor.bytes, cursor.skip(width), width);
    }
    case 'string':
    case 'binary': {
      const add = (bytes: Buffer, start: number, length: number): void => {
        values.addInt(length);
        values.addBytes(bytes, start, length);
      };
      const texts = encoded.kind === 'int' ? symbols?.map((symbol) => Buffer.from(symbol)) : undefined;
      if (texts) {
        return (cursor) => {
          const text = present(texts[within(cursor.number(), 0, texts.length - 1)], 'a symbol');
          add(text, 0, text.length);
        };
      }
      return (cursor) => {
        const length = lengthAt(cursor);
        add(cursor.bytes, cursor.skip(length), length);
      };
    }
    case 'decimal': {
      const limit = 10n ** BigInt(type.precision);
      return (cursor) =>
        addInteger(values, type, within(signedOf(cursor.take(lengthAt(cursor))), 1n - limit, limit - 1n));
    }
    case 'int64':
    case 'time':
    case 'timestamp':
      return longReader(type, values, type.kind !== 'int64' && logicalType?.endsWith('millis') ? 1000 : 1);
    default:
      return (cursor) => values.addInt(within(cursor.number(), -(2 ** 31), 2 ** 31 - 1));
  }
}

function longReader(type: ColumnType, values: Growing, unit: number): Decoder {
  return (cursor) => {
    const { at } = cursor;
    const value = cursor.number() * unit;
    if (Number.isSafeInteger(value)) {
      values.addInt(value | 0);
      return values.addInt(Math.floor(value / WORD));
    }
    cursor.at = at;
    addInteger(values, type, within(cursor.bigint() * BigInt(unit), -(2n ** 63n), 2n ** 63n - 1n));
  };
}

function addInteger(values: Growing, type: ColumnType, value: bigint): void {
  const bytes = integerBytes(type, value);
  values.addBytes(bytes, 0, bytes.length);
}

function signedOf(bigEndian: Buffer): bigint {
  return fromBigEndian(bigEndian, 0, within(bigEndian.length, 1, 64));
}

function within<T extends number | bigint>(value: T, least: T, most: T): T {
  if (value < least || value > most) throw new AvroError('holds a value that is not of its schema');
  return value;
}
