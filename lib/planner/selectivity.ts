import { clamp, groupBy, sum } from '../collections.js';
import type { ColumnId } from '../sql/expression.js';
import type { Bounds } from '../tables/bounds.js';
import type { Predicate } from '../tables/predicate.js';

/** The values that a column can take, before any filter. */
export interface Domain {
  readonly distinct: number;
  /** Of the table that the column comes from. */
  readonly tableRows: number;
  readonly isGuess: boolean;
  readonly type?: string;
  readonly bounds?: Bounds;
}

const UNKNOWN = 0.3;
const EQUALS_UNKNOWN = 0.05;

type Range = Predicate & { kind: 'compare' };

/** The share of rows that meet a predicate, taking values as evenly spread and columns as independent. */
export function selectivity(predicate: Predicate, domainOf: (id: ColumnId) => Domain | undefined): number {
  switch (predicate.kind) {
    case 'and': {
      const isRange = (it: Predicate): it is Range => it.kind === 'compare' && it.order !== '=' && it.order !== '<>';
      const ranges = [...groupBy(predicate.operands.filter(isRange), ({ column }) => column)];
      return [
        ...ranges.map(([column, limits]) => rangeShare(limits, domainOf(column)?.bounds)),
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
      const nulls =
        domain?.bounds?.nulls === undefined ? EQUALS_UNKNOWN : domain.bounds.nulls / Math.max(1, domain.tableRows);
      return predicate.kind === 'null' ? nulls : 1 - nulls;
    }
    case 'in':
      return Math.min(1, predicate.sorted.length * equalShare(domainOf(predicate.column)));
    case 'compare': {
      const domain = domainOf(predicate.column);
      const equal = equalShare(domain);
      if (predicate.order === '=') return equal;
      return predicate.order === '<>' ? 1 - equal : rangeShare([predicate], domain?.bounds);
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

function equalShare(domain: Domain | undefined): number {
  return !domain || domain.isGuess ? EQUALS_UNKNOWN : 1 / domain.distinct;
}

function rangeShare(limits: readonly Range[], { min, max }: Bounds = {}): number {
  if (typeof min !== 'bigint' || typeof max !== 'bigint') return UNKNOWN ** limits.length;
  let [low, high] = [Number(min), Number(max)];
  for (const { order, value } of limits) {
    if (order.startsWith('>')) low = Math.max(low, Number(value));
    else high = Math.min(high, Number(value));
  }
  return clamp((high - low + 1) / (Number(max - min) + 1), 0, 1);
}
