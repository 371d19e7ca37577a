import { afterAll } from 'vitest';
import { explainStages } from '../../../lib/planner/explaining/explain.js';
import { type ScanFacts, scanFacts } from '../../../lib/planner/facts.js';
import { forecastStages } from '../../../lib/planner/explaining/forecast.js';
import { choosePolicy, type PlannerSettings } from '../../../lib/planner/policy.js';
import { pruneColumns } from '../../../lib/planner/prune-columns.js';
import { scanConditions } from '../../../lib/planner/scan-conditions.js';
import { StagePlanner } from '../../../lib/planner/stage-planner.js';
import type { Stage } from '../../../lib/planner/stage.js';
import { EnginePool, NO_FILES } from '../../../lib/sql/engine-pool.js';
import { optimize } from '../../../lib/sql/lifting/optimize.js';
import { StandIns } from '../../../lib/sql/lifting/stand-in.js';
import { TypeProbe } from '../../../lib/sql/lifting/type-probe.js';
import type { Split } from '../../../lib/tables/table.js';
import { temporaryFolder } from '../../support/warehouse.js';

export const CAPACITY = { leaves: 4, slots: 8, slotMemoryBytes: 1024 ** 3, mirrorBytes: 1024 ** 3 };
const ROW_GROUPS = 100;

/** Every table is stored in the order of `id`, and in no order of its other columns. */
const TABLES = Object.entries({ sales: 1e8, returns: 5e7, shops: 100 }).map(([name, rows]) => ({
  name: { catalog: 'lake', schema: 'main', name },
  rows,
  fileCount: 1,
  columns: [
    { name: 'id', type: 'BIGINT', distinct: rows },
    { name: 'buyer', type: 'BIGINT', distinct: rows / 2 },
    { name: 'shop', type: 'BIGINT', distinct: 100 },
    { name: 'amount', type: 'DOUBLE' },
    { name: 'note', type: 'VARCHAR' },
  ],
}));

function splitsOf({ name, rows: total, columns }: (typeof TABLES)[number]) {
  const rows = total / ROW_GROUPS;
  const file = { position: 0, location: name.name };
  return Array.from({ length: ROW_GROUPS }, (_, index): Split => {
    const firstRow = index * rows;
    const bounds = [{ min: BigInt(firstRow), max: BigInt(firstRow + rows - 1), nulls: 0 }];
    return { file, firstRow, rows, bounds, columnBytes: columns.map(() => 4 * rows) };
  });
}

/** Plans queries over large tables that exist only as statistics, with scans of some `streamed`. Call it at the top of a test file. */
export function usePlanner(streamed: readonly string[] = []) {
  const folder = temporaryFolder();
  const engines = new EnginePool({ size: 1, scratch: folder.path });
  const tools = { standIns: new StandIns(folder.path), types: new TypeProbe() };
  afterAll(() => {
    engines.close();
    folder.remove();
  });

  /** Each stage turns out to have `rowsOfStage` rows, or else as many as were estimated. */
  return (
    sql: string,
    { pressure, ...settings }: PlannerSettings & { pressure?: number } = {},
    rowsOfStage?: number | ((stage: Stage) => number),
  ) =>
    engines.use(NO_FILES, undefined, async (engine) => {
      const query = { sql, origin: { text: sql, indexOf: () => undefined } };
      const optimized = await optimize(engine, tools, query, TABLES, {
        catalog: 'lake',
        schema: 'main',
        timeZone: 'UTC',
      });
      if ('fallback' in optimized.relation) throw new Error(optimized.relation.fallback);
      const relation = pruneColumns(optimized.relation);
      const scans = new Map<number, ScanFacts>();
      for (const { scan } of scanConditions(relation.plan)) {
        const table = TABLES[scan.table]!;
        scans.set(scan.id, {
          ...scanFacts(scan, table, splitsOf(table)),
          isStreamed: streamed.includes(table.name.name),
        });
      }
      const typeNames = TABLES.map(({ columns }) => columns.map(({ type }) => type));
      const facts = { scans, types: await tools.types.ofPlan(engine, relation.plan, typeNames) };
      const inputBytes = [...scans.values()].reduce((total, { bytes }) => total + bytes, 0);
      const policy = choosePolicy(settings, CAPACITY, inputBytes, pressure);
      const rowsOf = typeof rowsOfStage === 'number' ? () => rowsOfStage : rowsOfStage;
      const filters = new StagePlanner(relation, facts, policy).filters();
      const stages = forecastStages(new StagePlanner(relation, facts, policy), rowsOf);
      return { relation, filters, stages, facts, outline: outline(explainStages(stages, facts, () => [])) };
    });
}

/** EXPLAIN without its sizes and window frames, a stage to a line: `many -> by shop: Partial aggregate ... | Scan sales`. */
function outline(lines: readonly string[]) {
  const brief = (line: string) =>
    line
      .trim()
      .replace(/^(Scan [^:]*):.*/, '$1')
      .replace(/ OVER .*/, '')
      .replace(/cte\d+/, 'cte');
  return lines
    .join('\n')
    .split(/^Stage \d+: /m)
    .slice(1)
    .map((stage) => {
      const [title = '', ...operators] = stage.split('\n').filter((line) => line.trim());
      const head = title
        .replace(/^1 task/, 'one')
        .replace(/^\S+ tasks/, 'many')
        .replace(/\S+ partitions /, '');
      return `${head}: ${operators.map(brief).join(' | ')}`;
    });
}
