/**
 * Named columns of counts and of bytes in one buffer, which is read where it lies. It begins with the length of a JSON
 * header and that header. The columns follow, each in the narrowest form that holds it.
 */
import { isSliceOver, nextSlice } from '../../../basics/time-slices.js';

const ARRAYS = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array, 8: Float64Array };

/** The number that every row has, or the place and the width of an array. */
type Numbers = number | readonly [at: number, width: keyof typeof ARRAYS];

interface Header<Facts> {
  readonly facts: Facts;
  readonly rows: number;
  readonly counts: Record<string, Numbers>;
  /** With `size` when every row has a value of that many bytes. */
  readonly bytes: Record<string, { at: number; size: number } | { at: number; ends: Numbers }>;
}

/** A row's value, or nothing where it has none. */
export type Column<T> = (row: number) => T | undefined;

/** Some bytes of a larger buffer. Making a Buffer of them would cost more than reading them does. */
export type Decode<T> = (buffer: Buffer, start: number, end: number) => T;

const aligned = (offset: number): number => Math.ceil(offset / 8) * 8;

class CountsBuilder {
  /** One more than the count, so that 0 stands for none. */
  readonly stored: Float64Array;

  constructor(rows: number) {
    this.stored = new Float64Array(rows);
  }

  set(row: number, count: number): void {
    if (count >= 0) this.stored[row] = count + 1;
  }
}

export class BytesBuilder {
  /** Twice the place where a row's bytes end, plus one if it has a value. */
  readonly ends: Float64Array;
  data = Buffer.allocUnsafe(256);
  length = 0;
  private rows = 0;

  constructor(rows: number) {
    this.ends = new Float64Array(rows);
  }

  /** Rows come in order, and only a row's first value counts. */
  set(row: number, source: Buffer, start: number, end: number): void {
    if (row < this.rows) return;
    if (row > this.rows) this.padTo(row);
    if (this.length + end - start > this.data.length) {
      this.data = Buffer.concat([this.data], 2 * (this.length + end - start));
    }
    const { data } = this;
    let { length } = this;
    if (end - start > 48) length += source.copy(data, length, start, end);
    else for (let at = start; at < end; at++) data[length++] = source[at] as number;
    this.length = length;
    this.ends[this.rows++] = 2 * length + 1;
  }

  padTo(rows: number): void {
    this.ends.fill(2 * this.length, this.rows, rows);
    this.rows = rows;
  }
}

export class ColumnarBuilder {
  private readonly countColumns = new Map<string, CountsBuilder>();
  private readonly byteColumns = new Map<string, BytesBuilder>();

  constructor(private readonly rows: number) {}

  get cells(): number {
    return this.rows * (this.countColumns.size + this.byteColumns.size);
  }

  counts(name: string): CountsBuilder {
    const column = this.countColumns.get(name) ?? new CountsBuilder(this.rows);
    this.countColumns.set(name, column);
    return column;
  }

  bytes(name: string): BytesBuilder {
    const column = this.byteColumns.get(name) ?? new BytesBuilder(this.rows);
    this.byteColumns.set(name, column);
    return column;
  }

  async finish(facts: unknown, signal?: AbortSignal): Promise<Uint8Array> {
    const header: Header<unknown> = { facts, rows: this.rows, counts: {}, bytes: {} };
    const parts: { at: number; bytes: Uint8Array }[] = [];
    let length = 0;
    const place = ({ buffer, byteOffset, byteLength }: ArrayBufferView): number => {
      const at = length;
      parts.push({ at, bytes: new Uint8Array(buffer, byteOffset, byteLength) });
      length = aligned(at + byteLength);
      return at;
    };
    const placeNumbers = (values: Float64Array): Numbers => {
      const [least, most] = rangeOf(values);
      if (least >= most) return most;
      const width = ([1, 2, 4] as const).find((bytes) => most < 256 ** bytes) ?? 8;
      return [place(new ARRAYS[width](values)), width];
    };
    for (const [name, column] of this.countColumns) {
      if (isSliceOver()) await nextSlice(signal);
      header.counts[name] = placeNumbers(column.stored);
    }
    for (const [name, column] of this.byteColumns) {
      if (isSliceOver()) await nextSlice(signal);
      column.padTo(this.rows);
      const [at, size] = [place(column.data.subarray(0, column.length)), column.length / this.rows];
      header.bytes[name] = hasOneSize(column.ends, size) ? { at, size } : { at, ends: placeNumbers(column.ends) };
    }
    const json = Buffer.from(JSON.stringify(header));
    const start = aligned(4 + json.length);
    const buffer = Buffer.alloc(start + length);
    buffer.set(json, buffer.writeUInt32LE(json.length));
    for (const { at, bytes } of parts) {
      if (isSliceOver()) await nextSlice(signal);
      buffer.set(bytes, start + at);
    }
    return buffer;
  }
}

function rangeOf(values: Float64Array): [number, number] {
  let [least, most] = [Infinity, 0];
  for (let row = 0; row < values.length; row++) {
    const value = values[row] as number;
    if (value < least) least = value;
    if (value > most) most = value;
  }
  return [least, most];
}

function hasOneSize(ends: Float64Array, size: number): boolean {
  for (let row = 0; row < ends.length; row++) if (ends[row] !== 2 * size * (row + 1) + 1) return false;
  return Number.isInteger(size);
}

export class Columnar<Facts> {
  /** What it takes in memory, with the parsed header. */
  readonly memoryBytes: number;
  private readonly header: Header<Facts>;
  private readonly body: Buffer;

  constructor(packed: Uint8Array) {
    // Typed arrays must be aligned, and a view would keep all of a larger message in memory.
    const whole = Buffer.from((packed.length === packed.buffer.byteLength ? packed : new Uint8Array(packed)).buffer);
    const end = 4 + whole.readUInt32LE();
    this.header = JSON.parse(whole.toString('utf8', 4, end)) as Header<Facts>;
    this.body = whole.subarray(aligned(end));
    this.memoryBytes = whole.length + 4 * end;
  }

  get facts(): Facts {
    return this.header.facts;
  }

  get rows(): number {
    return this.header.rows;
  }

  get names(): string[] {
    return [...Object.keys(this.header.counts), ...Object.keys(this.header.bytes)];
  }

  counts(name: string): Column<number> {
    const stored = this.numbers(this.header.counts[name] ?? 0);
    return (row) => {
      const value = stored(row);
      return value === 0 ? undefined : value - 1;
    };
  }

  bytes<T>(name: string, decode: Decode<T>): Column<T> {
    const [{ body }, column] = [this, this.header.bytes[name]];
    if (!column) return () => undefined;
    const { at } = column;
    if ('size' in column) return (row) => decode(body, at + row * column.size, at + (row + 1) * column.size);
    const ends = this.numbers(column.ends);
    return (row) => {
      const end = ends(row);
      return end & 1 ? decode(body, at + (row > 0 ? ends(row - 1) >>> 1 : 0), at + (end >>> 1)) : undefined;
    };
  }

  private numbers(numbers: Numbers): (row: number) => number {
    if (typeof numbers === 'number') return () => numbers;
    const [at, width] = numbers;
    const values = new ARRAYS[width](this.body.buffer as ArrayBuffer, this.body.byteOffset + at, this.rows);
    return (row) => values[row] as number;
  }
}
