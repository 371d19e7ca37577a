/** Hive and Spark have stored dates and times in Parquet by Java's old calendar, and Hive by its own zone. */
import { DAY_SECONDS } from '../../basics/days.js';
import { FIRST_GREGORIAN_DAY } from '../../formats/orc/calendar.js';
import { quoteText } from '../../sql/quote.js';
import { refusalSql } from '../../sql/errors/refusal.js';
import { isTimestamp, isZoned } from '../bounds.js';
import type { ExaminedFile, StoredColumn } from '../files/file-format.js';
import type { WriterClock } from '../files/writer-clock.js';

/** 1 January 1900, in days from 1970. Before it, Java's two libraries of time give zones different offsets. */
const FIRST_ZONED_DAY = -25_567;
const OFFSET = /^(?:GMT|UTC?)?([+-])(\d\d):(\d\d)$/;

/** The writer's clock for each of a file's columns, but for those whose bounds show that it makes no difference. */
export function clocksOf({ clock, schema, stretches }: ExaminedFile): (WriterClock | undefined)[] {
  if (!clock) return [];
  const isRecent = ({ position, type }: StoredColumn): boolean => {
    if (type !== 'DATE' && !isTimestamp(type)) return false;
    const first = BigInt(FIRST_GREGORIAN_DAY) * (type === 'DATE' ? 1n : BigInt(DAY_SECONDS) * 10n ** 9n);
    return stretches.every((stretch) => {
      const { min, nulls } = stretch.boundsOf?.(position, type) ?? {};
      return nulls === stretch.rows || (typeof min === 'bigint' && min >= first);
    });
  };
  return schema.columns.map((column) => {
    const hasTimes = /DATE|TIMESTAMP/.test(column.type);
    return hasTimes && ((clock.zone !== undefined && column.type !== 'DATE') || !isRecent(column)) ? clock : undefined;
  });
}

/**
 * SQL for a stored value as its writer had it, of the same type. Footers do not always tell which calendar was used, so a value
 * that depends on that fails the query. `what` is the column, as a message names it.
 */
export function asWritten(value: string, stored: string, declared: string, clock: WriterClock, what: string): string {
  if (stored !== 'DATE' && !isTimestamp(stored)) return value;
  const zone = stored === 'TIMESTAMP' && !isZoned(declared) ? clock.zone : undefined;
  if (zone === undefined && !clock.mayBeJulian) return value;
  const [first, why] =
    zone === undefined
      ? [FIRST_GREGORIAN_DAY, 'before 15 October 1582 in a Parquet file that may be in the Julian calendar']
      : [FIRST_ZONED_DAY, `before 1900 in a Parquet file that Hive wrote in the zone ${zone}`];
  const refusal = refusalSql(`${what} has a value ${why}, which is not supported`);
  const own = zone === undefined ? value : inZone(value, zone);
  return `CASE WHEN epoch(${value}) < ${first * DAY_SECONDS} THEN ${refusal} ELSE ${own} END`;
}

/** DuckDB refuses some of Java's spellings of a fixed offset, and drops the minutes of others. */
function inZone(value: string, zone: string): string {
  const [, sign, hours, minutes] = OFFSET.exec(zone) ?? [];
  if (sign) return `(${value} ${sign} to_minutes(${60 * Number(hours) + Number(minutes)}))`;
  return `timezone(${quoteText(zone)}, timezone('UTC', ${value}))`;
}
