import { groupBy, sum, unique } from '../../basics/collections.js';
import { type ColumnType, isCollated, sameType } from '../../sql/column-type.js';
import { column, type ColumnId } from '../../sql/expression.js';
import { type Join, type JoinKey, nodesOf, type Plan, type Scan, sourcesOf } from '../../sql/plan.js';
import { subjectOf } from '../../tables/subjects.js';
import { shareForOneKey } from '../clustering.js';
import { factsOf } from '../facts.js';
import { isRepeatable } from '../fragment.js';
import { type KeyOrigin, keyOrigins } from '../key-origins.js';
import { type EstimateContext, stageCost } from '../rule.js';
import { hasStreamedScan } from '../streamed-scans.js';
import { needsMatch, opposite, type Side, SIDES } from './join-sides.js';
import { countTotals } from './skip-under-empty.js';

export interface RuntimeFilter {
  /** The small side of a join, and its key. */
  readonly source: Plan;
  readonly key: ColumnId;
  /** The scans that need only the rows with one of its keys. */
  readonly targets: readonly KeyOrigin[];
  /** Those that need not be read at all if it has none. */
  readonly dependents: readonly Scan[];
}

export interface FilterContext extends EstimateContext {
  /** Whether all that a plan reads is there to be read. */
  isReady(plan: Plan): boolean;
  isStarted(scan: Scan): boolean;
}

/** Up to this many keys are listed. More are known by their bounds. */
export const MOST_LISTED_KEYS = 10_000;

/** Types whose values are equal just when their texts are, and are ordered as files' bounds are. */
const KEY_TYPES = /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(.*\)|DATE|TIMESTAMP[\w ]*|VARCHAR|UUID)$/;
/** The small side is computed twice, so it may read only this share of what it could save, or next to nothing. */
const SMALL_SHARE = 1 / 20;
const FEW_ROWS = 100_000;
/** In nanoseconds, like `COST`. */
const FILE_COST = { local: 2e6, remote: 10e6, remoteByte: 10 };
/** Within a task, DuckDB skips row groups by the bounds of a join's keys, which leaves a filter this share of a scan to save. */
const LEFT_BY_DUCKDB = 1 / 10;
/** How many times its cost a filter must be able to save, where only its bounds may help, or only its being empty. */
const ODDS = { bounds: 10, empty: 30 };

/**
 * Finds the joins whose small side is worth running first, for its keys to prune the other side's files and row groups.
 *
 *   Join(f.k = d.k)             Join(f.k = d.k)
 *     Scan f               =>     Scan f, where k is among the keys        first: the keys of Filter(Scan d)
 *     Filter(Scan d)              Filter(Scan d)
 *
 * That costs a stage, so the scan has to be large, and stored by the key, or else so large that an empty side is worth ruling out.
 */
export function findRuntimeFilters(root: Plan, context: FilterContext): RuntimeFilter[] {
  const joins = nodesOf(root).filter((node): node is Join => node.kind === 'join' && node.matching === 'condition');
  // Copies of a CTE share their scans' facts, and want different rows.
  const open = new Set(
    [...groupBy(joins.length > 0 ? scansOf(root) : [], ({ id }) => id).values()]
      .flatMap((copies) => (copies.length === 1 ? copies : []))
      .filter((scan) => !context.isStarted(scan) && factsOf(context.facts, scan).table.fileCount > 0),
  );
  if (sum(open, (scan) => costOf(scan, context)) <= summaryCost(context)) return [];
  return joins.flatMap((join) => SIDES.flatMap((side) => filtersOf(join, side, open, context)));
}

function filtersOf(join: Join, large: Side, open: ReadonlySet<Scan>, context: FilterContext): RuntimeFilter[] {
  const { facts, estimate, policy } = context;
  const small = opposite(large);
  const source = join[small];
  // A mark also tells whether there were any rows, or any NULLs.
  if (!needsMatch(join, large) || join.type === 'MARK' || !context.isReady(source)) return [];
  if (hasStreamedScan(source, facts) || hasAsofJoin(join[large])) return [];
  const scans = scansOf(join[large]).filter((scan) => open.has(scan));
  const rowsOf = (plans: readonly Plan[]): number => sum(plans, (plan) => estimate.of(plan).rows);
  const [sourceRows, largeRows] = [rowsOf(sourcesOf(source)), rowsOf(scans)];
  if (sourceRows > Math.max(SMALL_SHARE * largeRows, Math.min(FEW_ROWS, largeRows / 2))) return [];
  if (scans.length === 0 || !isRepeatable(source, facts)) return [];

  const { rows, work } = estimate.of(source);
  const cost = summaryCost(context) + work * policy.slots;
  const isFiltered = nodesOf(source).some(({ kind }) => kind === 'filter');
  const isComputed = sourcesOf(source).some(({ kind }) => kind === 'stageRead');
  const pays = ({ scan, key, isGrouped }: KeyOrigin): boolean => {
    const stored = factsOf(facts, scan);
    const positionOf = (id?: ColumnId): number => scan.columns.find((it) => it.id === id)?.position ?? -1;
    const subject = subjectOf(key, { typeOf: (id) => stored.table.columns[positionOf(id)]?.type });
    if (!subject || !KEY_TYPES.test(subject.type) || !open.has(scan)) return false;
    if (isGrouped && subject.toColumn) return false;
    const position = positionOf(subject.column);
    const share = shareForOneKey(stored, position);
    // Keys that are few beside the scan's often lie close together, as the days of one month do.
    const isSelective = isFiltered || isComputed || rows < (stored.table.columns[position]?.distinct ?? 0) / 2;
    const isLikely = rows * share <= 1 || (isSelective && !isComputed && rows <= MOST_LISTED_KEYS);
    const odds = isLikely ? 1 : isSelective ? ODDS.bounds : Infinity;
    return share <= 2 / 3 && (1 - share) * costOf(scan, context) > odds * cost;
  };

  const keys = join.keys.filter((key) => isPlainEquality(key, context));
  const emptiable = countTotals(join[large]) === 0 ? scans : [];
  const filters = keys.map((key) => {
    const targets = keyOrigins(join[large], column(key[large])).filter(pays);
    return { source, key: key[small], targets, dependents: unique([...emptiable, ...targets.map(({ scan }) => scan)]) };
  });
  const pruning = filters.filter(({ targets }) => targets.length > 0);
  // All the slots wait for the stage, and would have shared the scans.
  const waiting = (stageCost(context) + work) * policy.slots;
  const mayBeEmpty = isFiltered && sum(emptiable, (scan) => costOf(scan, context)) > ODDS.empty * waiting;
  return pruning.length > 0 || !mayBeEmpty ? pruning : filters.slice(0, 1);
}

/** Without types, which one task does without, this can only tell that it is worth finding them. */
function isPlainEquality({ left, right, nullsMatch }: JoinKey, { facts: { types } }: FilterContext): boolean {
  const [a, b] = [types.get(left), types.get(right)];
  const isPlain = (type: ColumnType): boolean => KEY_TYPES.test(type.storage.toString()) && !isCollated(type);
  return !nullsMatch && (!a || !b || (isPlain(a) && isPlain(b) && sameType(a, b)));
}

/** Its stage has one task, which writes one row. */
function summaryCost(context: FilterContext): number {
  return stageCost(context) / 2;
}

function costOf(scan: Scan, { facts, estimate, policy }: FilterContext): number {
  const { files, remoteBytes, isWarm } = factsOf(facts, scan);
  const isFar = remoteBytes > 0 && !isWarm;
  const reading = isFar ? files * FILE_COST.remote + remoteBytes * FILE_COST.remoteByte : files * FILE_COST.local;
  return estimate.of(scan).work * (policy.isOneTask ? LEFT_BY_DUCKDB : 1) + reading;
}

export function scansOf(plan: Plan): Scan[] {
  return sourcesOf(plan).filter((source) => source.kind === 'scan');
}

/** DuckDB never finishes some of these when a side is emptied. */
export function hasAsofJoin(plan: Plan): boolean {
  return nodesOf(plan).some((node) => node.kind === 'join' && node.matching === 'asof');
}
