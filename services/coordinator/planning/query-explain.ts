import { formatCount, formatSize } from '../../../lib/basics/sizes.js';
import { SOURCES } from '../../../lib/cache/blocks.js';
import { explainStages } from '../../../lib/planner/explaining/explain.js';
import { tableLabel } from '../../../lib/planner/explaining/stage-purpose.js';
import type { Stage } from '../../../lib/planner/stage.js';
import {
  type JobStats,
  RETRY_CAUSES,
  type RetryCause,
  type ScanStats,
  type StageStats,
} from '../../../lib/protocol/job.js';
import type { GivenColumn } from '../../../lib/sql/stage-sql.js';
import type { TextCast } from '../../../lib/sql/parsing/text-casts.js';
import type { QueryPlan } from './query-plan.js';
import type { QueryScans, TableEstimate } from './query-scans.js';

/** The lines of EXPLAIN or, when the plan `hasRun`, of EXPLAIN ANALYZE. */
export function explainPlan(plan: QueryPlan, scans: QueryScans, stats: JobStats, hasRun: boolean): string[] {
  const outline = plan.outline();
  const statsOf = (id: number): StageStats | undefined =>
    hasRun ? stats.stages.findLast((stage) => stage.id === id) : undefined;
  const describe = ({ id, estimatedRows }: Pick<Stage, 'id' | 'estimatedRows'>): string[] => {
    const ran = statsOf(id);
    const changes = (outline.changes?.get(id) ?? []).map((change) => `Re-planned: ${change}`);
    if (ran) return [...measured(ran), ...stats.scans.filter(({ stage }) => stage === id).map(fetched), ...changes];
    return [
      Number.isNaN(estimatedRows) ? `in ${formatSize(scans.bytes)}` : `out about ${formatCount(estimatedRows, 'row')}`,
    ];
  };
  const stages = outline.stages.map((stage) => ({ ...stage, tasks: statsOf(stage.id)?.tasks ?? stage.tasks }));
  return [
    ...(plan.fallback === undefined ? [] : [`The query runs whole, because ${plan.fallback}.`]),
    ...(stages.length > 0
      ? explainStages(stages, outline.scans, describe)
      : ['Stage 1: 1 task -> result', ...describe({ id: 1, estimatedRows: NaN }).map((line) => `  ${line}`)]),
    ...(hasRun ? summaryOfRun(stats) : [summaryOfPlan(scans, stats)]),
  ];
}

const RETRY_WORDS: Readonly<Record<RetryCause, string>> = {
  leafLost: 'a lost leaf',
  dataLost: 'lost shuffle data',
  unreachable: 'an unreachable service',
  handedBack: 'a task handed back',
  straggler: 'a straggler',
  outOfMemory: 'running out of memory',
};

function measured(stats: StageStats): string[] {
  const { rowsIn, bytesIn, rowsOut, bytesOut, elapsedMs, slotMs, attempts, tasks, maxTaskRowsIn, retries } = stats;
  const causes = RETRY_CAUSES.flatMap((cause) => (retries[cause] ? `${retries[cause]} for ${RETRY_WORDS[cause]}` : []));
  const median = formatCount(stats.medianTaskRowsIn, 'row');
  return [
    `in ${formatCount(rowsIn, 'row')}, ${formatSize(bytesIn)}; out ${formatCount(rowsOut, 'row')}, ${formatSize(bytesOut)}; ` +
      `${elapsedMs} ms, ${slotMs} slot ms${attempts > tasks ? `; ${attempts} attempts` : ''}`,
    ...(tasks > 1 ? [`largest task in ${formatCount(maxTaskRowsIn, 'row')}; median ${median}`] : []),
    ...(causes.length > 0 ? [`Retries: ${causes.join(', ')}`] : []),
  ];
}

function fetched({ table, bytes }: ScanStats): string {
  const sources = SOURCES.filter((source) => source !== 'peer' || bytes.peer > 0);
  return `Bytes of ${table}: ${sources.map((source) => `${source} ${formatSize(bytes[source])}`).join(', ')}`;
}

function summaryOfPlan({ scans, bytes }: QueryScans, { filesScanned, filesTotal }: JobStats): string {
  if ([...scans.values()].some(({ isStreamed }) => isStreamed))
    return `Files go to tasks as they are found. EXPLAIN ESTIMATE counts them.`;
  return `Scans ${filesScanned} of ${formatCount(filesTotal, 'file')}, ${formatSize(bytes)}.`;
}

function summaryOfRun(stats: JobStats): string[] {
  const { manifestsTotal, manifestsOpened, manifestsParsed, manifestsParsedOnLeaves } = stats;
  const manifests = `Opened ${manifestsOpened} of ${formatCount(manifestsTotal, 'manifest')}, and parsed ${manifestsParsed}`;
  const files = `${stats.filesScanned} of ${formatCount(stats.filesTotal, 'file')}`;
  const failovers = stats.failovers > 0 ? `, after ${formatCount(stats.failovers, 'failover')}` : '';
  return [
    `Ran in the pool ${stats.pool}, under the reservation ${stats.reservation}${failovers}.`,
    ...(manifestsTotal > 0
      ? [`${manifests}${manifestsParsedOnLeaves > 0 ? ` (${manifestsParsedOnLeaves} on leaves)` : ''}.`]
      : []),
    `Scanned ${files}, ${formatSize(stats.bytesScanned)}. Shuffled ${formatSize(stats.bytesShuffled)}. Planned in ${stats.planningMs} ms.`,
  ];
}

/** The result of EXPLAIN ESTIMATE. */
export function estimateColumns(estimates: readonly TableEstimate[]): GivenColumn[] {
  const names = estimates.map(({ table }) => tableLabel(table));
  return [
    { name: 'table', type: 'VARCHAR', values: names },
    ...(['files', 'rows', 'bytes'] as const).map((name) => ({
      name,
      type: 'BIGINT',
      values: estimates.map((each) => `${each[name]}`),
    })),
  ];
}

/** The result of EXPLAIN CASTS. */
export function castColumns(casts: readonly TextCast[]): GivenColumn[] {
  return (['text', 'type'] as const).map((name) => ({ name, type: 'VARCHAR', values: casts.map((it) => it[name]) }));
}
