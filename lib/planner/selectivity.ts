import { clamp, firstIndex, groupBy, sum } from '../basics/collections.js';
import type { ColumnId } from '../sql/expression.js';
import type { Bounds, Value } from '../tables/bounds.js';
import type { Predicate } from '../tables/predicate.js';
import type { Distribution } from '../tables/table.js';

/** The values that a column can take, before any filter. */
export interface Domain {
  readonly distinct: number;
  /** Of the table that the column comes from. */
  readonly tableRows: number;
  /** The scan whose column it is, unless it is computed. */
  readonly scan?: number;
  readonly isGuess: boolean;
  readonly type?: string;
  readonly bounds?: Bounds;
  readonly distribution?: Distribution;
}

const UNKNOWN = 0.3;
const EQUALS_UNKNOWN = 0.05;

type Range = Predicate & { kind: 'compare' };

/** The share of rows that meet a predicate, taking columns as independent and, without statistics, values as evenly spread. */
export function selectivity(predicate: Predicate, domainOf: (id: ColumnId) => Domain | undefined): number {
  switch (predicate.kind) {
    case 'and': {
      const isRange = (it: Predicate): it is Range => it.kind === 'compare' && it.order !== '=' && it.order !== '<>';
      const ranges = [...groupBy(predicate.operands.filter(isRange), ({ column }) => column)];
      return [
        ...ranges.map(([column, limits]) => rangeShare(limits, domainOf(column))),
        ...predicate.operands.filter((it) => !isRange(it)).map((it) => selectivity(it, domainOf)),
      ].reduce((a, b) => a * b, 1);
    }
    case 'or':
      return Math.min(
        1,
        sum(predicate.operands, (it) => selectivity(it, domainOf)),
      );
    case 'null':
    case 'notNull': {
      const domain = domainOf(predicate.column);
      const counted =
        domain?.bounds?.nulls === undefined ? undefined : domain.bounds.nulls / Math.max(1, domain.tableRows);
      const nulls = counted ?? domain?.distribution?.nullShare ?? EQUALS_UNKNOWN;
      return predicate.kind === 'null' ? nulls : 1 - nulls;
    }
    case 'in':
      return Math.min(1, sum(predicate.sorted, equalShare(domainOf(predicate.column))));
    case 'compare': {
      const domain = domainOf(predicate.column);
      const equal = equalShare(domain)(predicate.value);
      if (predicate.order === '=') return equal;
      return predicate.order === '<>' ? 1 - equal : rangeShare([predicate], domain);
    }
    case 'unknown': {
      const { expression } = predicate;
      const isNegation =
        expression?.kind === 'call'
          ? expression.name.startsWith('!')
          : expression?.kind === 'operation' && /^(NOT|<>|IS DISTINCT)/.test(expression.operator);
      return isNegation ? 1 - UNKNOWN : UNKNOWN;
    }
  }
}

function equalShare(domain: Domain | undefined): (value: Value) => number {
  if (!domain || domain.isGuess) return () => EQUALS_UNKNOWN;
  const { common, nullShare = 0 } = domain.distribution ?? {};
  const left = Math.max(0, 1 - nullShare - sum(common?.values() ?? [], (share) => share));
  const usual = left / Math.max(1, domain.distinct - (common?.size ?? 0));
  return (value) => common?.get(value) ?? usual;
}

function rangeShare(limits: readonly Range[], domain: Domain | undefined): number {
  const { min, max } = domain?.bounds ?? {};
  const { quantiles = [], nullShare = 0 } = domain?.distribution ?? {};
  if (quantiles.length > 1) {
    // Rows that came after the histogram often lie beyond it, and the table's bounds know of them.
    const last = quantiles.length - 1;
    const ends = quantiles.map((value, at) => (at === 0 ? min : at === last ? max : value) ?? value);
    let [low, high] = [0, 1];
    for (const { order, value } of limits) {
      const below = shareBelow(ends, value, order === '>' || order === '<=');
      if (order.startsWith('>')) low = Math.max(low, below);
      else high = Math.min(high, below);
    }
    return Math.max(high - low, 1 / Math.max(1, domain?.distinct ?? 1) / 2) * (1 - nullShare);
  }
  if (typeof min !== 'bigint' || typeof max !== 'bigint') return UNKNOWN ** limits.length;
  let [low, high] = [Number(min), Number(max)];
  for (const { order, value } of limits) {
    if (order.startsWith('>')) low = Math.max(low, Number(value));
    else high = Math.min(high, Number(value));
  }
  return clamp((high - low + 1) / (Number(max - min) + 1), 0, 1);
}

function shareBelow(quantiles: readonly Value[], value: Value, orEqual: boolean): number {
  const isPast = (it: Value = value): boolean => (orEqual ? it > value : it >= value);
  const at = firstIndex(quantiles.length, (index) => isPast(quantiles[index]));
  const [from, to] = [quantiles[at - 1], quantiles[at]];
  if (from === undefined || to === undefined) return Number(to === undefined);
  const within = typeof value === 'string' ? 0.5 : (Number(value) - Number(from)) / (Number(to) - Number(from));
  return (at - 1 + (within || 0)) / (quantiles.length - 1);
}
