import { readdirSync, readFileSync } from 'node:fs';
import type { Expectation } from '../differential/comparison.js';

export interface Case extends Expectation {
  readonly name: string;
  readonly sql: string;
  /** No stage need have several tasks. */
  readonly serial: boolean;
}

const FOLDER = new URL('.', import.meta.url);

export const CASE_FILES = readdirSync(FOLDER).filter((name) => name.endsWith('.sql'));

/**
 * Cases are set apart by blank lines. Each is a comment that names it, any of these options, and one query over the tables
 * of `test/differential/lake.ts`.
 *
 *   -- @ordered            the order of the rows counts
 *   -- @serial             it may run without any stage of several tasks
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
      return {
        name: title.replace(/^-- /, ''),
        sql: lines.filter((line) => !line.startsWith('--')).join('\n'),
        ordered: option('ordered') !== undefined,
        serial: option('serial') !== undefined || fallback !== undefined,
        timeZone: option('zone'),
        fallback: fallback === undefined ? undefined : new RegExp(fallback),
      };
    });
}
