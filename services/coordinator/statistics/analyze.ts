import { clamp, unique } from '../../../lib/basics/collections.js';
import { didYouMean } from '../../../lib/basics/suggest.js';
import { NunatakError } from '../../../lib/errors.js';
import { foldName } from '../../../lib/sql/quote.js';
import type { Analyze, Name } from '../../../lib/sql/writing/write-statement.js';
import { findTables } from '../../../lib/tables/catalogs/find-tables.js';
import type { Snapshot } from '../../../lib/tables/table.js';
import { foldStages } from '../optimizing/fold-stages.js';
import type { Outcome } from '../statement-runner.js';
import type { WriteTools } from '../writing/statements/write-tools.js';
import { collect } from './collect.js';

/** Fewer would cost about as much, and mislead everyone's plans. */
const LEAST_ROWS = 30_000;

/** It writes nothing to the lake, so the right to read the table is enough. */
export async function analyzeTable({ table: name, columns, percent }: Analyze, tools: WriteTools): Promise<Outcome> {
  const { services, request, queries, catalogs } = tools;
  const { signal } = request;
  const [found] = await findTables(catalogs, [name], tools.schema);
  const table = found?.view ? undefined : await found?.snapshot({ signal, wantsStatistics: false });
  if (table?.whyNoLineage)
    throw new NunatakError('UNSUPPORTED', `No statistics are kept of ${table.name.name}: it is ${table.whyNoLineage}`);
  if (!table?.lineage) {
    const kind = found?.view ? 'a view. Analyze its tables' : 'a look-up table';
    throw new NunatakError(
      'INVALID_QUERY',
      `${name.path.at(-1)} has no files of its own: it is ${kind}.${name.where()}`,
    );
  }
  const positions = unique(columns?.map((it) => positionOf(it, table)) ?? table.columns.keys());
  const wanted = (rows: number): number => clamp(Math.ceil((rows * percent) / 100), Math.min(rows, LEAST_ROWS), rows);
  const rowsRead = await collect({ table, positions }, wanted, 'analyze', { ...services, queries, signal });
  services.preparer.forgetPlans();
  foldStages(request.stats);
  const counts = Object.entries({ columns: positions.length, rows_read: rowsRead });
  return {
    result: await queries.table(counts.map(([it, count]) => ({ name: it, type: 'BIGINT', values: [`${count}`] }))),
  };
}

function positionOf({ name, where }: Name, table: Snapshot): number {
  const names = table.columns.map((it) => it.name);
  const position = names.findIndex((it) => foldName(it) === foldName(name));
  if (position >= 0) return position;
  throw new NunatakError(
    'INVALID_QUERY',
    `${table.name.name} has no column ${name}.${didYouMean(name, names)}${where()}`,
  );
}
