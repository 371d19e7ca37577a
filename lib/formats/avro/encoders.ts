/** Avro's binary encoding, written. */
import type { AvroType } from './schema.js';

/** A buffer that grows. */
export class Output {
  length = 0;
  private buffer = Buffer.allocUnsafe(512);

  /** An `int` or a `long`. */
  integer(value: number | bigint): void {
    this.reserve(10);
    if (typeof value === 'number' && Number.isInteger(value) && Math.abs(value) < 2 ** 30) {
      let rest = (value << 1) ^ (value >> 31);
      for (; rest > 0x7f; rest >>= 7) this.buffer[this.length++] = (rest & 0x7f) | 0x80;
      this.buffer[this.length++] = rest;
      return;
    }
    const exact = BigInt(value);
    if (BigInt.asIntN(64, exact) !== exact) throw new RangeError(`${exact} does not fit in 64 bits`);
    let rest = (exact << 1n) ^ (exact >> 63n);
    for (; rest > 0x7fn; rest >>= 7n) this.buffer[this.length++] = Number(rest & 0x7fn) | 0x80;
    this.buffer[this.length++] = Number(rest);
  }

  raw(bytes: Uint8Array): void {
    this.reserve(bytes.length);
    this.buffer.set(bytes, this.length);
    this.length += bytes.length;
  }

  /** Bytes or a string, after their length. */
  counted(value: Uint8Array | string): void {
    const bytes = typeof value === 'string' ? Buffer.from(value) : value;
    this.integer(bytes.length);
    this.raw(bytes);
  }

  /** Gives what has been written, and begins again. */
  take(): Buffer {
    const bytes = Buffer.from(this.buffer.subarray(0, this.length));
    this.length = 0;
    return bytes;
  }

  private reserve(bytes: number): void {
    if (this.length + bytes > this.buffer.length) this.buffer = Buffer.concat([this.buffer], 2 * (this.length + bytes));
  }
}

type Encoder = (output: Output, value: unknown) => void;

/** Takes values as `valueDecoder` gives them, with a record's fields by name. A union may only be of null and one other type. */
export function encoderOf(type: AvroType): Encoder {
  switch (type.kind) {
    case 'null':
      return () => undefined;
    case 'boolean':
      return (output, value) => output.raw(Uint8Array.of(value ? 1 : 0));
    case 'int':
    case 'long':
      return (output, value) => output.integer(value as number | bigint);
    case 'float':
    case 'double': {
      const scratch = Buffer.alloc(type.kind === 'float' ? 4 : 8);
      return (output, value) => {
        if (type.kind === 'float') scratch.writeFloatLE(value as number);
        else scratch.writeDoubleLE(value as number);
        output.raw(scratch);
      };
    }
    case 'string':
    case 'bytes':
      return (output, value) => output.counted(value as Uint8Array | string);
    case 'fixed':
      return (output, value) => {
        const bytes = value as Uint8Array;
        if (bytes.length !== type.size) throw new RangeError(`${bytes.length} bytes are no fixed[${type.size}]`);
        output.raw(bytes);
      };
    case 'union':
      return optionalEncoder(type.branches);
    case 'array':
      return runEncoder(encoderOf(type.items));
    case 'map': {
      const encode = encoderOf(type.items);
      return runEncoder((output, pair) => {
        const [key, value] = pair as [string, unknown];
        output.counted(key);
        encode(output, value);
      });
    }
    case 'record': {
      const fields = type.fields.map(({ name, type: inner }) => ({ name, encode: encoderOf(inner) }));
      return (output, record) => {
        for (const { name, encode } of fields) encode(output, (record as Record<string, unknown>)[name]);
      };
    }
  }
}

function optionalEncoder(branches: readonly AvroType[]): Encoder {
  const nullAt = branches.findIndex(({ kind }) => kind === 'null');
  const other = branches[1 - nullAt];
  if (branches.length !== 2 || !other) throw new TypeError('Only a union of null and one other type can be written');
  const encode = encoderOf(other);
  return (output, value) => {
    const isNull = value === null || value === undefined;
    output.integer(isNull ? nullAt : 1 - nullAt);
    if (!isNull) encode(output, value);
  };
}

function runEncoder(encode: Encoder): Encoder {
  return (output, value) => {
    const items = value as readonly unknown[];
    if (items.length > 0) output.integer(items.length);
    for (const item of items) encode(output, item);
    output.integer(0);
  };
}
