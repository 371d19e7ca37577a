/**
 * Tables are often stored in the order of a key. Tasks that each take a range of that key then read about as much as with any
 * other split, and rows with one key meet without an exchange. This is right for any data, and cheap only for ordered data.
 */
import { groupBy, sum } from '../basics/collections.js';
import type { ColumnId } from '../sql/expression.js';
import { outputOf, type Plan, type Scan } from '../sql/plan.js';
import { isInteger } from '../tables/bounds.js';
import type { Split } from '../tables/table.js';
import { type Facts, factsOf } from './facts.js';
import { type Fragment, isSplit, spread } from './fragment.js';
import type { RuleContext } from './rule.js';

export interface KeySpan {
  readonly split: Split;
  readonly min: bigint;
  readonly max: bigint;
}

const FEWEST_SPLITS = 2;
/** How many splits may hold one key, on average. */
const MOST_OVERLAP = 1.2;
/** How many tasks' shares of the rows the splits that hold one key may have. */
const MOST_SHARES = 2.5;

/** The keys that each split holds, if they are integers, known, and never NULL. */
export function keySpans(scan: Scan, key: ColumnId, facts: Pick<Facts, 'scans'>): KeySpan[] | undefined {
  const { table, splits, isStreamed } = factsOf(facts, scan);
  const position = scan.columns.find(({ id }) => id === key)?.position ?? -1;
  if (isStreamed || !isInteger(table.columns[position]?.type ?? '')) return undefined;
  const spans: KeySpan[] = [];
  for (const split of splits) {
    const { min, max, nulls } = split.bounds[position] ?? {};
    if (typeof min !== 'bigint' || typeof max !== 'bigint' || nulls !== 0) return undefined;
    spans.push({ split, min, max });
  }
  return spans;
}

/** The fragment, split by ranges of one of these columns, if that costs nothing. */
export function splitByRange(
  fragment: Fragment,
  columns: readonly ColumnId[],
  context: RuleContext,
): Fragment | undefined {
  if (fragment.single || context.policy.broadcastLimitBytes === 0) return undefined;
  for (const id of columns) {
    if (fragment.partitioning) {
      if (fragment.partitioning.scheme === 'range' && fragment.partitioning.keys[0]?.includes(id)) return fragment;
    } else {
      const plan = rangeOn(fragment.plan, id, context);
      if (plan) return spread(plan, { scheme: 'range', keys: [[id]] });
    }
  }
  return undefined;
}

/** Whether the plan is a filtered scan of a table that is stored in the order of this column. */
export function isStoredBy(node: Plan, key: ColumnId, context: Pick<RuleContext, 'facts' | 'policy'>): boolean {
  if (node.kind === 'scan') return context.policy.broadcastLimitBytes > 0 && isOrderedBy(node, key, context);
  return (node.kind === 'filter' || node.kind === 'project') && isStoredBy(node.input, key, context);
}

function rangeOn(node: Plan, key: ColumnId, context: RuleContext): Plan | undefined {
  switch (node.kind) {
    case 'scan':
      return node.share.kind === 'slice' && isOrderedBy(node, key, context)
        ? { ...node, share: { kind: 'range', column: key } }
        : undefined;
    case 'filter':
    case 'unnest':
    case 'generate':
    case 'project': {
      const source = node.kind === 'project' ? node.columns.find(({ id }) => id === key)?.expression : undefined;
      if (source && source.kind !== 'column') return undefined;
      const input = rangeOn(node.input, source?.id ?? key, context);
      return input && { ...node, input };
    }
    case 'join': {
      // Each task has all of one side. The other side, which is the one that is split, is never extended with NULLs.
      const [side, other] = isSplit(node.left) ? (['left', 'right'] as const) : (['right', 'left'] as const);
      if (isSplit(node[other])) return undefined;
      const equal = node.type === 'INNER' ? node.keys.find((it) => it[other] === key)?.[side] : undefined;
      const own = outputOf(node[side]).includes(key) ? key : equal;
      const input = own && rangeOn(node[side], own, context);
      return input ? { ...node, [side]: input } : undefined;
    }
    default:
      return undefined;
  }
}

function isOrderedBy(scan: Scan, key: ColumnId, { facts, policy }: Pick<RuleContext, 'facts' | 'policy'>): boolean {
  const spans = keySpans(scan, key, facts) ?? [];
  if (spans.length < Math.max(FEWEST_SPLITS, policy.parallelism)) return false;
  const lowest = spans.reduce((least, { min }) => (min < least ? min : least), spans[0]?.min ?? 0n);
  const highest = spans.reduce((most, { max }) => (max > most ? max : most), lowest);
  const range = Number(highest - lowest);
  // No boundary can divide the rows of one key.
  const points = groupBy(
    spans.filter(({ min, max }) => min === max),
    ({ min }) => min,
  );
  const rowsOf = (all: readonly KeySpan[]): number => sum(all, ({ split }) => split.rows);
  const mostRows = rowsOf(spans) / policy.parallelism / 2;
  if ([...points.values()].some((alike) => rowsOf(alike) > mostRows)) return false;
  if (mostRowsAroundAKey(spans) > (MOST_SHARES * rowsOf(spans)) / policy.parallelism) return false;
  return range >= 8 * policy.parallelism && sum(spans, ({ min, max }) => Number(max - min)) <= MOST_OVERLAP * range;
}

/** Bounds do not show a hot key, only that many rows lie around it. Each task with a range among those would read them all. */
function mostRowsAroundAKey(spans: readonly KeySpan[]): number {
  const steps = spans
    .flatMap(({ split, min, max }) => [
      { key: min, rows: split.rows },
      { key: max, rows: -split.rows },
    ])
    .sort((a, b) => Number(a.key - b.key) || a.rows - b.rows);
  let rows = 0;
  return steps.reduce((most, step) => Math.max(most, (rows += step.rows)), 0);
}

/** The keys at which one task's range ends and the next begins, chosen to give tasks about as many rows. */
export function rangeBoundaries(spans: readonly KeySpan[], tasks: number): bigint[] {
  const ordered = spans.toSorted((a, b) => (a.min < b.min ? -1 : a.min > b.min ? 1 : 0));
  const total = sum(ordered, ({ split }) => split.rows);
  const boundaries: bigint[] = [];
  let before = 0;
  for (const { split, min, max } of ordered) {
    for (let next = boundaries.length + 1; next < tasks && (next * total) / tasks < before + split.rows; next++) {
      const into = ((next * total) / tasks - before) / split.rows;
      // Two tasks both read the split in which a boundary falls, so with many splits it moves to an edge.
      const share = ordered.length >= 8 * tasks ? Math.round(into) : into;
      const key = min + BigInt(Math.round(share * Number(max - min + 1n)));
      const previous = boundaries.at(-1) ?? key;
      boundaries.push(key > previous ? key : previous);
    }
    before += split.rows;
  }
  return boundaries;
}
