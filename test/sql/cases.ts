import { readdirSync, readFileSync } from 'node:fs';
import type { Expectation, Shape } from '../differential/comparison.js';

export interface Case extends Expectation {
  readonly name: string;
  readonly sql: string;
  /** Those in which some stage must have several tasks. */
  readonly parallelShapes: readonly Shape[];
}

const FOLDER = new URL('.', import.meta.url);

export const CASE_FILES = readdirSync(FOLDER).filter((name) => name.endsWith('.sql'));

/**
 * Cases are set apart by blank lines. Each is a comment that names it, any of these options, and one query over the tables
 * of `test/differential/lake.ts`.
 *
 *   -- @ordered            the order of the rows counts
 *   -- @serial             it may run without any stage of several tasks
 *   -- @partitioned        it may do so unless broadcasts are forbidden
 *   -- @zone Asia/Tokyo    the time zone
 *   -- @fallback PATTERN   it may run whole, for a reason that matches
 */
export function readCases(file: string): Case[] {
  return readFileSync(new URL(file, FOLDER), 'utf8')
    .trim()
    .split(/\n\n+/)
    .map((text) => {
      const [title = '', ...lines] = text.split('\n');
      const option = (name: string) => new RegExp(`^-- @${name} ?(.*)$`, 'm').exec(text)?.[1];
      const fallback = option('fallback');
      const isSerial = option('serial') !== undefined || fallback !== undefined;
      const shapes: Shape[] = option('partitioned') === undefined ? ['broadcast', 'partitioned'] : ['partitioned'];
      return {
        name: title.replace(/^-- /, ''),
        sql: lines.filter((line) => !line.startsWith('--')).join('\n'),
        ordered: option('ordered') !== undefined,
        parallelShapes: isSerial ? [] : shapes,
        timeZone: option('zone'),
        fallback: fallback === undefined ? undefined : new RegExp(fallback),
      };
    });
}
