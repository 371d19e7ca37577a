/** What `system.zorder_advice` says of one table. */
import { NunatakError } from '../../../lib/errors.js';
import { quoteName } from '../../../lib/sql/quote.js';
import { expectedSaving, judge, type Verdict } from '../../../lib/tables/zorder/advice.js';
import { partitionsOf, sizeOf, unsortedOf } from '../../../lib/tables/zorder/choose-files.js';
import { cellsOf } from '../../../lib/tables/zorder/sizing.js';
import type { Collaborators } from '../statement-runner.js';
import { advise } from './advisor.js';
import type { TableHabits } from './habits.js';
import { inspectTable } from './inspect-table.js';
import { liveFiles } from './live-files.js';
import type { ReadTools } from './table-reader.js';
import { sizeLimitsOf, sortsItself } from './table-settings.js';

export interface Outlook {
  readonly partitions: number;
  readonly partitionsToSort: number;
  readonly filesToSort: number;
  readonly bytesToSort: number;
  readonly expectedSaving: number;
  readonly isAutomatic: boolean;
  /** Absent when there is nothing worth sorting. */
  readonly statement?: string;
}

export interface TableAdvice {
  readonly verdicts: readonly Verdict[];
  /** Absent for a table that cannot be optimized. */
  readonly outlook?: Outlook;
}

export type AdviceTools = ReadTools & { readonly services: Pick<Collaborators, 'catalogs'> };

/** Nothing for a table that is gone, or that the user may not read. One that is at fault does not hide the others. */
export async function tableAdvice(table: TableHabits, tools: AdviceTools): Promise<TableAdvice | undefined> {
  const { catalog, schema, name } = table.name;
  const { catalogs, request } = tools;
  if (!catalogs.names.includes(catalog) || !(await catalogs.mayRead(table.name, name))) return undefined;
  try {
    return (await catalogs.reader(catalog).glance(schema, name)) && (await study(table, tools));
  } catch (error) {
    request.signal.throwIfAborted();
    if (!(error instanceof NunatakError) || error.code === 'INTERNAL') throw error;
    return { verdicts: judge(table.habits, () => ({ obstacle: error.message })) };
  }
}

async function study({ name, habits }: TableHabits, tools: AdviceTools): Promise<TableAdvice> {
  const { signal } = tools.request;
  const { table, catalogs } = await inspectTable(name, tools.services.catalogs, signal);
  const files = await liveFiles(table, signal);
  const { verdicts, keys } = await advise(table, files, habits, { ...tools, catalogs });
  const goal = { keys: keys.map(({ field }) => field.id), isAdvised: true };
  const partitions = partitionsOf(files);
  const toSort = partitions.map((own) => (keys.length > 0 ? unsortedOf(own, goal) : [])).filter((it) => it.length > 0);
  const { properties } = table.layout;
  const bytesToSort = sizeOf(toSort.flat()).bytes;
  const parts = [
    ...toSort.map(sizeOf).map((size) => ({ bytes: size.bytes, cells: cellsOf(size, sizeLimitsOf(properties)) })),
    { bytes: sizeOf(files).bytes - bytesToSort, cells: 1 },
  ];
  const chosen = verdicts.filter(({ position }) => position);
  const [target, list] = [quoteName(name.catalog, name.schema, name.name), chosen.map((it) => quoteName(it.name))];
  const outlook = {
    partitions: partitions.length,
    partitionsToSort: toSort.length,
    filesToSort: toSort.flat().length,
    bytesToSort,
    expectedSaving: expectedSaving(habits, chosen, parts),
    isAutomatic: sortsItself(properties),
    statement: toSort.length > 0 ? `OPTIMIZE ${target} ZORDER BY (${list.join(', ')})` : undefined,
  };
  return { verdicts, outlook };
}
