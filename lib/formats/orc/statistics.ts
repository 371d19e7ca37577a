/** What a stripe's statistics say of a column, as far as its writer can be believed. */
import { sum } from '../../basics/collections.js';
import { DAY_MS } from '../../basics/days.js';
import { integerBytes, widthOf } from '../columns/column.js';
import type { StripeColumn } from '../columns/decodable.js';
import { FIRST_GREGORIAN_DAY } from './calendar.js';
import type { Message } from './message.js';
import type { OrcColumn } from './schema.js';
import { MOST_SECONDS } from './timestamps.js';

/** The fields of `ColumnStatistics`. */
const [VALUES, INTEGERS, DOUBLES, STRINGS, DECIMALS, DATES, BINARIES, TIMESTAMPS, HAS_NULL, STORED_BYTES] = [
  1, 2, 3, 4, 6, 7, 8, 9, 10, 11,
];
/** The versions of the Java writer from which on each can be trusted. Other writers begin at 6. */
const SINCE = { anything: 1, timestamps: 6, decimals: 7 };

export interface Writer {
  readonly isJava: boolean;
  readonly version: number;
}

type Pair = readonly (Uint8Array | undefined)[];

export function boundsOf(
  column: OrcColumn,
  statistics: Message | undefined,
  rows: number,
  writer: Writer,
): Omit<StripeColumn, 'bytes'> {
  if (!statistics || column.children.length > 0 || writer.version < SINCE.anything) return {};
  const values = statistics.number(VALUES) ?? -1;
  // Both must agree, since some writers have left one of them at its default.
  const isAgreed = values >= 0 && values <= rows && (statistics.number(HAS_NULL) === 1) === values < rows;
  const [min, max] = values > 0 ? rangeOf(column, statistics, writer) : [];
  return { min, max, nulls: isAgreed ? rows - values : undefined };
}

/** About how many bytes the column's values take when they are decoded. */
export function decodedBytesOf(column: OrcColumn, statisticsOf: (index: number) => Message | undefined): number {
  const own = statisticsOf(column.index);
  const text = own?.message(STRINGS)?.signed(3) ?? own?.message(BINARIES)?.signed(1) ?? 0n;
  const values = (own?.number(VALUES) ?? 1) * (widthOf(column.type) ?? 4);
  return Math.max(0, Number(text)) + values + sum(column.children, (child) => decodedBytesOf(child, statisticsOf));
}

/** What it takes in the file, which only the Java writer records. */
export function storedBytesOf(column: OrcColumn, statisticsOf: (index: number) => Message | undefined): number {
  const own = statisticsOf(column.index)?.number(STORED_BYTES) ?? 0;
  return own + sum(column.children, (child) => storedBytesOf(child, statisticsOf));
}

export function fitsNanoseconds(statistics: Message | undefined): boolean {
  const times = statistics?.message(TIMESTAMPS);
  const most = 1000 * MOST_SECONDS.ofNanoseconds - 2 * DAY_MS;
  return [1, 2, 3, 4].every((field) => Math.abs(Number(times?.signed(field) ?? 0)) < most);
}

function rangeOf({ type, stored }: OrcColumn, statistics: Message, writer: Writer): Pair {
  const integers = (values: readonly (bigint | undefined)[]): Pair =>
    values.map((value) =>
      value !== undefined && BigInt.asIntN(8 * (widthOf(type) ?? 0), value) === value
        ? integerBytes(type, value)
        : undefined,
    );
  const both = <T>(field: number, read: (message: Message, id: number) => T): T[] => {
    const message = statistics.message(field);
    return message ? [read(message, 1), read(message, 2)] : [];
  };
  if (stored.startsWith('int')) return integers(both(INTEGERS, (it, id) => it.signed(id)));
  switch (type.kind) {
    case 'date':
      return integers(
        both(DATES, (it, id) => it.signed(id)).map((day) => ((day ?? 0) < FIRST_GREGORIAN_DAY ? undefined : day)),
      );
    case 'float':
    case 'double':
      // A NaN hides the other values of its row group from the stripe's bounds, and shows only in the sum.
      if (Number.isNaN(statistics.message(DOUBLES)?.double(3))) return [];
      return both(DOUBLES, (it, id) => floatBytes(it.double(id), type.kind === 'float'));
    case 'string':
      return stored === 'char' ? [] : both(STRINGS, (it, id) => textBytes(it.bytes(id)));
    case 'decimal':
      if (writer.isJava && writer.version < SINCE.decimals) return [];
      return integers(both(DECIMALS, (it, id) => digitsOf(it.text(id), type.scale)));
    case 'timestamp': {
      if (writer.version < SINCE.timestamps) return [];
      const unit = type.hasNanoseconds ? 1_000_000n : 1000n;
      const times = both(TIMESTAMPS, (it, id) => widened(it.signed(id + 2), id === 1 ? -1 : 1, writer));
      return integers(times.map((time) => (time === undefined ? undefined : time * unit)));
    }
    default:
      return [];
  }
}

function floatBytes(value: number | undefined, isSingle: boolean): Uint8Array | undefined {
  if (value === undefined || (isSingle && Math.fround(value) !== value)) return undefined;
  return new Uint8Array((isSingle ? Float32Array : Float64Array).of(value).buffer);
}

/** The C++ writer compares no further than a NUL, and the Java writer replaces what is not UTF-8. */
function textBytes(bytes: Uint8Array | undefined): Uint8Array | undefined {
  const copy = bytes && Buffer.from(new Uint8Array(bytes).buffer);
  return copy?.includes(0) || copy?.includes('\ufffd') ? undefined : copy;
}

function digitsOf(text: string | undefined, scale: number): bigint | undefined {
  const [, whole, fraction = ''] = /^(-?\d{1,40})(?:\.(\d+))?$/.exec(text ?? '') ?? [];
  return whole === undefined || fraction.length > scale ? undefined : BigInt(whole + fraction.padEnd(scale, '0'));
}

/**
 * Bounds are rounded, and may be a second late. Java's are an hour off near a change of the clocks, and before 1970 the
 * writer's rules for its zone may differ from ours.
 */
function widened(milliseconds: bigint | undefined, direction: number, { isJava }: Writer): bigint | undefined {
  if (milliseconds === undefined || milliseconds < (FIRST_GREGORIAN_DAY + 2) * DAY_MS) return undefined;
  return milliseconds + BigInt(direction * (milliseconds < 0 ? DAY_MS : isJava ? 7_200_000 : 2000));
}
