/**
 * Drops rows by their positions. The rows of all the files are numbered as one, and the deleted ones are a table of 64-bit
 * masks, so that the join's hash table stays small however many there are.
 */
import { appendFile, writeFile } from 'node:fs/promises';
import pLimit from 'p-limit';
import { allOrNone } from '../../basics/all-or-none.js';
import { FILLER } from '../../sql/print-plan.js';
import { escapeGlob, quoteName, quoteText } from '../../sql/quote.js';
import { type OutputColumn, ROW_NUMBER } from '../../sql/read-files.js';
import type { Stretch } from './deletion-vector.js';
import type { OpenFile, Tag } from './layout.js';
import { hasBit } from './masks.js';
import type { TaskFiles } from './task-files.js';

export interface Numbering {
  /** The number of its first row, which is a multiple of `MASK_ROWS`. */
  readonly base: number;
  /** From the first row that is read to the one after the last. */
  readonly span: readonly [number, number];
}

export interface PlacedVector extends Numbering {
  load(): Promise<Iterable<Stretch>>;
}

/** The column that holds a row's number among all the files. */
const ROW = 'row_in_read';
const MASK_ROWS = 64;
const CONCURRENT_VECTORS = 16;
const WRITE_CHARACTERS = 256 * 1024;

export const ROW_TAG: Tag<Numbering> = {
  name: ROW,
  valueOf: ({ base }) => base,
  sql: (base) => `${base} + ${ROW_NUMBER}`,
};

export function numberRows<Entry extends OpenFile & { readonly file: { readonly totalRows: number } }>(
  entries: readonly Entry[],
): (Entry & Numbering)[] {
  let next = 0;
  return entries.map((entry) => {
    const { file, runs } = entry;
    const span = [runs[0]?.rows?.[0] ?? 0, runs.at(-1)?.rows?.[1] ?? file.totalRows] as const;
    const base = next;
    next += Math.ceil(file.totalRows / MASK_ROWS) * MASK_ROWS;
    return { ...entry, base, span };
  });
}

/** A join that drops the rows in these tables of `word` and `mask`, or nothing if each is empty text. It needs `ROW_TAG`. */
export function maskJoin(masks: readonly string[]): string {
  const sql = masks.filter(Boolean).join(' UNION ALL ');
  return sql && ` ANTI JOIN (${sql}) masks ON ${ROW} >> 6 = word AND ${hasBit('mask', ROW)}`;
}

/** Gives the columns `c0`, `c1` and so on their names. `from` is whatever follows FROM, and leaves out the dead rows. */
export function liveRowsSql(from: string, columns: readonly OutputColumn[]): string {
  // DuckDB keeps a filter that can fail, such as a cast, above a projection with a volatile column, though that is never
  // computed. Below it, the filter would meet dead rows. Other filters still reach the scan.
  const live = `SELECT ${[...columns.map((_, index) => `c${index}`), 'random()'].join(', ')} FROM ${from}`;
  const list = columns.map(({ name }, index) => `c${index} AS ${quoteName(name)}`);
  return `SELECT ${list.join(', ') || `true AS ${FILLER}`} FROM (${live})`;
}

export async function masksOfVectors(vectors: readonly PlacedVector[], files: TaskFiles): Promise<string> {
  if (vectors.length === 0) return '';
  const path = files.scratchPath();
  await writeFile(path, 'word,mask\n');
  const [reading, writing] = [pLimit(CONCURRENT_VECTORS), pLimit(1)];
  let lines = '';
  const flush = (): Promise<void> => {
    const text = lines;
    lines = '';
    return writing(() => appendFile(path, text));
  };
  const add = async (vector: PlacedVector, signal: AbortSignal): Promise<void> => {
    signal.throwIfAborted();
    for (const stretch of await vector.load()) {
      signal.throwIfAborted();
      lines += maskLines(stretch, vector);
      if (lines.length > WRITE_CHARACTERS) await flush();
    }
  };
  await allOrNone(vectors, files.signal, (each, signal) => reading(add, each, signal));
  await flush();
  const options =
    'auto_detect = false, hive_partitioning = false, header = true, buffer_size = 1048576, max_line_size = 64';
  return `FROM read_csv(${quoteText(escapeGlob(path))}, ${options}, columns = {word: 'BIGINT', mask: 'UBIGINT'})`;
}

function maskLines({ firstRow, bits }: Stretch, { base, span }: Numbering): string {
  let lines = '';
  for (let at = 0; at < bits.length; at += 8) {
    const row = firstRow + 8 * at;
    // Past the file's end, a row's number would be one of the next file's.
    if (row >= span[1]) break;
    const mask = bits.readBigUInt64LE(at);
    if (mask !== 0n && row + MASK_ROWS > span[0]) lines += `${(base + row) / MASK_ROWS},${mask}\n`;
  }
  return lines;
}
