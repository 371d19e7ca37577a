/** Has the cluster measure some columns of a table, and stores the figures. */
import { present, sum } from '../../../lib/basics/collections.js';
import { rowsIn } from '../../../lib/planner/tasks/pieces.js';
import { recordsOf } from '../../../lib/statistics/apply.js';
import { DICTIONARY_LIMITS, dictionaryOf } from '../../../lib/statistics/dictionary.js';
import { distinctSql, figuresOf, readSummary, summarySql } from '../../../lib/statistics/measure.js';
import type { ColumnRecord } from '../../../lib/statistics/record.js';
import { SplitSample } from '../../../lib/statistics/sample.js';
import { requestFor, splitsOf, tableOfPieces } from '../../../lib/tables/parts-of-table.js';
import type { TablePredicate } from '../../../lib/tables/predicate.js';
import type { Snapshot } from '../../../lib/tables/table.js';
import { Composition } from '../planning/composition.js';
import type { QueryRunner } from '../running/query-runner.js';
import type { Collaborators } from '../statement-runner.js';

export interface CollectTools extends Pick<Collaborators, 'preparer' | 'results' | 'statistics'> {
  readonly queries: QueryRunner;
  readonly signal: AbortSignal;
}

/** Some columns of a table, in all of its files or in some. */
export interface Portion {
  readonly table: Snapshot;
  readonly positions: readonly number[];
  /** The positions of the files, and a predicate that rules out none of them. */
  readonly only?: { readonly files: ReadonlySet<number>; readonly predicate: TablePredicate };
}

/** Their samples come back as one row. */
const COLUMNS_AT_ONCE = 16;

/** `wanted` gives how many rows to read of so many. Returns how many were. */
export async function collect(
  portion: Portion,
  wanted: (rows: number) => number,
  source: ColumnRecord['source'],
  tools: CollectTools,
): Promise<number> {
  const { table, positions } = portion;
  const lineage = present(table.lineage, 'a stored table');
  const { sample, sources, listedRows } = await sampleOf(portion, wanted, tools);
  let rowsRead = 0;
  for (let first = 0; first < positions.length; first += COLUMNS_AT_ONCE) {
    const some = positions.slice(first, first + COLUMNS_AT_ONCE);
    const types = some.map((position) => present(table.columns[position], 'a column').type);
    const run = (sql: (from: string) => string): Promise<unknown[][]> => rowsOf(sources, some, sql, tools);
    const summary = readSummary((await run((from) => summarySql(from, types, listedRows)))[0] ?? []);
    const counts = summary.columns.some((it) => it.roughDistinct > 0)
      ? await run((from) => distinctSql(from, summary))
      : [];
    rowsRead = summary.rows;
    // Listed rows include those that have been deleted.
    const live = (rows: number): number => Math.round((rows * summary.rows) / Math.max(1, listedRows));
    const isWhole = !portion.only || sample.files >= table.fileCount;
    const sizes = { rows: live(sample.rows), tableRows: live(isWhole ? sample.rows : table.rows) };
    const shared = {
      contents: lineage.contents,
      source,
      collectedAt: Date.now(),
      files: sample.files,
      isWhole,
      rowsRead,
    };
    const measured = figuresOf(summary, counts, types, sizes);
    for (const [at, figures] of measured.entries()) {
      // The values that the histogram is made from may lack the rare ones.
      if (figures.dictionary && figures.dictionary.length < Number(figures.distinct))
        figures.dictionary = dictionaryOf(await valuesIn(sources, present(some[at], 'a column'), tools));
    }
    await tools.statistics.update(table, (record) => {
      const before = recordsOf(table, record);
      return measured.map((figures, at) => {
        const position = present(some[at], 'a column');
        const { name, type } = present(table.columns[position], 'a column');
        // Rare values that an earlier query stumbled on would be missed again.
        const kept = before[position]?.dictionary;
        const earlier = source !== 'analyze' ? kept : summary.rows < sizes.tableRows ? (kept ?? []) : [];
        const merged =
          earlier === null ? null : figures.dictionary && dictionaryOf([...figures.dictionary, ...(earlier ?? [])]);
        return {
          ...{ name, type, columnId: lineage.columnId(position), ...shared, ...figures, dictionary: merged },
          ...{ rows: sizes.rows, tableRows: table.rows, storedBytes: sample.columnBytes[position] ?? 0 },
        };
      });
    });
  }
  return rowsRead;
}

/** Adds to the columns' dictionaries all the values that the files have, and gives up those that then have too many. */
export async function completeDictionaries(portion: Portion, tools: CollectTools): Promise<void> {
  const { sources } = await sampleOf(portion, (rows) => rows, tools);
  for (const position of portion.positions) {
    const found = await valuesIn(sources, position, tools);
    await tools.statistics.update(portion.table, (record) => {
      const before = recordsOf(portion.table, record)[position];
      return before?.dictionary ? [{ ...before, dictionary: dictionaryOf([...before.dictionary, ...found]) }] : [];
    });
  }
}

/** All of a text column's values, or enough of them to tell that they do not suit a dictionary. */
async function valuesIn(sources: readonly Snapshot[], position: number, tools: CollectTools): Promise<string[]> {
  const { values, valueBytes } = DICTIONARY_LIMITS;
  const sql = (from: string): string =>
    `SELECT left(c0, ${valueBytes + 1}) FROM (SELECT DISTINCT c0 FROM ${from} WHERE c0 IS NOT NULL) LIMIT ${values + 1}`;
  return (await rowsOf(sources, [position], sql, tools)).map(([value]) => value as string);
}

/** The tables to read: one that is all that there is, or two halves of a sample. */
async function sampleOf(
  { table, positions, only }: Portion,
  wanted: (rows: number) => number,
  { preparer, signal }: CollectTools,
): Promise<{ sample: SplitSample; sources: Snapshot[]; listedRows: number }> {
  const sample = new SplitSample(wanted);
  const request = { ...requestFor(positions), ...(only && { predicate: only.predicate }) };
  for await (const batch of splitsOf(table, request, { signal, useEngine: preparer.lender(signal) }))
    sample.add(only ? batch.filter(({ file }) => only.files.has(file.position)) : batch);
  const isAll = wanted(sample.rows) >= sample.rows && (!only || sample.files >= table.fileCount);
  if (isAll) return { sample, sources: [table], listedRows: sample.rows };
  const halves = sample.halves();
  const sources = halves.filter((it, at) => at === 0 || it.length > 0).map((pieces) => tableOfPieces(table, pieces));
  return { sample, sources, listedRows: sum(halves, rowsIn) };
}

async function rowsOf(
  sources: readonly Snapshot[],
  positions: readonly number[],
  sql: (from: string) => string,
  { preparer, queries, results, signal }: CollectTools,
): Promise<unknown[][]> {
  const composition = new Composition();
  const columns = positions.map((position, at) => ({ id: `c${at}`, position }));
  const arms = sources.map((source, half) => `SELECT *, ${half} AS half FROM ${composition.from(source, columns)}`);
  const began = performance.now();
  const prepared = await preparer.prepareBound(
    composition.bound(sql(`(${arms.join(' UNION ALL ')})`), 'UTC', true),
    signal,
  );
  try {
    return await results.allRows(await queries.run({ ...prepared, needsItsPlan: true }, undefined, began), signal);
  } finally {
    queries.release();
  }
}
