import { groupBy, sum, unique } from '../basics/collections.js';
import { hasVariableWidth, widthOf } from '../sql/column-type.js';
import { type ColumnId, columnsIn } from '../sql/expression.js';
import {
  type Defined,
  inputsOf,
  isKept,
  isUnionAll,
  type Join,
  type JoinKey,
  outputOf,
  type Plan,
  type SetOperation,
} from '../sql/plan.js';
import { toPredicate } from '../tables/to-predicate.js';
import { type Facts, factsOf } from './facts.js';
import { type Domain, selectivity } from './selectivity.js';
import { dataBytesOf, rowsOf, type SealedStage } from './stage.js';

export interface Estimate {
  readonly rows: number;
  /** The output, uncompressed. */
  readonly bytes: number;
  /** Nanoseconds for one thread to make the output from the sources. */
  readonly work: number;
}

/** Rough costs in nanoseconds, from timing DuckDB on TPC-H. Only their ratios matter. */
export const COST = {
  scanValue: 6,
  scanByte: 2,
  evaluateRow: 4,
  probeRow: 10,
  buildRow: 60,
  groupRow: 15,
  groupByte: 1.5,
  newGroup: 100,
  sortRow: 120,
  writeByte: 8,
  partitionByte: 4,
  readByte: 3,
  /** To dispatch a stage, plan its tasks and hear back from them. */
  stage: 25e6,
} as const;

/** A file of fewer rows is mostly headers. */
const FEW_ROWS = 100;
const LENGTH_BYTES = 4;
const GENERATED_ROWS = 100;
const UNNESTED_ROWS = 4;

/** Guesses sizes from the tables' statistics. For the output of a stage that has run, it knows. */
export class Estimator {
  private estimates = new WeakMap<Plan, Estimate>();
  private readonly domains = new Map<ColumnId, Domain>();
  /** Where values were measured to be wider than their type suggests. */
  private readonly widths = new Map<ColumnId, number>();
  private readonly cteRows = new Map<string, number>();

  constructor(
    private readonly facts: Facts,
    private readonly sealed: (stage: number) => SealedStage,
  ) {}

  of(node: Plan): Estimate {
    let estimate = this.estimates.get(node);
    if (!estimate) {
      if (node.kind === 'with') this.cteRows.set(node.name, this.of(node.definition).rows);
      const inputs = inputsOf(node).map((input) => this.of(input));
      const { rows, work } = this.own(node, inputs[0]?.rows ?? 0, inputs);
      estimate = { rows, bytes: rows * this.rowBytes(outputOf(node)), work: work + sum(inputs, (input) => input.work) };
      this.estimates.set(node, estimate);
    }
    return estimate;
  }

  /** To be called when the facts of a scan have changed. */
  forget(): void {
    this.estimates = new WeakMap();
  }

  /** How many values the columns can take together, or undefined when that is a mere guess. */
  combinations(ids: readonly ColumnId[]): number | undefined {
    const domains = ids.flatMap((id) => this.domains.get(id) ?? []).filter(({ isGuess }) => !isGuess);
    if (domains.length < ids.length) return undefined;
    // The columns of one table have no more combinations than it has rows.
    const ofTables = [...groupBy(domains, (it) => it.scan ?? it).values()].map((own) =>
      Math.min(
        productOf(own.map(({ distinct }) => distinct)),
        own[0]?.scan === undefined ? Infinity : own[0].tableRows,
      ),
    );
    return productOf(ofTables) || undefined;
  }

  /** The share of rows that have the commonest combination of values, at most. It is 0 where that is not known. */
  commonestShare(ids: readonly ColumnId[]): number {
    return Math.min(...ids.map((id) => Math.max(0, ...(this.domains.get(id)?.distribution?.common.values() ?? []))));
  }

  /**
   * How many values a join's keys are drawn from. A foreign key has no more than the key that it refers to, and a filter on that
   * table is taken to keep those that are in use. Of two other columns, the one with fewer values has some of the other's.
   */
  keySpace(keys: readonly JoinKey[], leftRows: number, rightRows: number): number {
    const spaces = keys.map(({ left, right }) => {
      const [a, b] = [this.domains.get(left), this.domains.get(right)];
      const choose = [a, b].every((it) => it && !it.isGuess && 2 * it.distinct < it.tableRows) ? Math.max : Math.min;
      return {
        distinct: choose(a?.distinct ?? leftRows, b?.distinct ?? rightRows),
        rows: Math.min(a?.tableRows ?? leftRows, b?.tableRows ?? rightRows),
      };
    });
    const product = productOf(spaces.map(({ distinct }) => distinct));
    return Math.max(1, Math.min(product, Math.max(...spaces.map(({ rows, distinct }) => Math.max(rows, distinct)))));
  }

  private rowBytes(ids: readonly ColumnId[]): number {
    return Math.max(
      1,
      sum(ids, (id) => this.widths.get(id) ?? widthOf(this.facts.types.get(id))),
    );
  }

  /** Puts whatever the rows take beyond the guess down to their columns of no fixed width. */
  private measure(ids: readonly ColumnId[], rowBytes: number): void {
    const excess = rowBytes - this.rowBytes(ids);
    const open = excess > 0 ? ids.filter((id) => hasVariableWidth(this.facts.types.get(id))) : [];
    for (const id of open) this.widths.set(id, this.rowBytes([id]) + excess / open.length);
  }

  private own(node: Plan, input: number, inputs: readonly Estimate[]): { rows: number; work: number } {
    switch (node.kind) {
      case 'scan': {
        const { table, rows, bytes } = factsOf(this.facts, node);
        for (const { id, position } of node.columns) {
          const { distinct, bounds, type, distribution } = table.columns[position] ?? {};
          this.domains.set(id, {
            distinct: distinct ?? table.rows,
            tableRows: table.rows,
            scan: node.id,
            isGuess: !distinct,
            bounds,
            type,
            distribution,
          });
          if (distribution?.averageBytes) this.widths.set(id, distribution.averageBytes + LENGTH_BYTES);
        }
        if (rows > FEW_ROWS) this.measure(outputOf(node), bytes / rows);
        return {
          rows: Math.max(1, rows),
          work: rows * (1 + node.columns.length * COST.scanValue) + bytes * COST.scanByte,
        };
      }
      case 'stageRead': {
        const rows = rowsOf(this.sealed(node.stage));
        this.measure(outputOf(node), dataBytesOf(this.sealed(node.stage)) / Math.max(1, rows));
        return { rows, work: rows * this.rowBytes(outputOf(node)) * COST.readByte };
      }
      case 'values':
        return { rows: node.rows.length, work: 0 };
      case 'reference':
        this.derive(node.columns);
        return { rows: this.cteRows.get(node.name) ?? GENERATED_ROWS, work: 0 };
      case 'generate':
      case 'unnest': {
        const rows = input * (node.kind === 'generate' ? GENERATED_ROWS : UNNESTED_ROWS);
        return { rows, work: rows * COST.evaluateRow };
      }
      case 'filter': {
        const operands = node.conditions.map((it) => toPredicate(it, (id) => this.domains.get(id)?.type));
        const share = selectivity({ kind: 'and', operands }, (id) => this.domains.get(id));
        // Pruning has already applied part of the same conditions.
        const all = node.input.kind === 'scan' ? factsOf(this.facts, node.input).table.rows : input;
        return { rows: Math.max(1, Math.min(input, all * share)), work: input * COST.evaluateRow };
      }
      case 'project':
        this.derive(node.columns);
        return { rows: input, work: input * COST.evaluateRow * node.columns.filter((it) => !isKept(it)).length };
      case 'aggregate':
      case 'distinct': {
        const rows = Math.max(1, Math.min(input, this.combinations(node.keys) ?? input));
        const keyWork = this.rowBytes(node.keys) * COST.groupByte;
        const rowWork = node.keys.length > 0 ? COST.groupRow + keyWork : COST.evaluateRow;
        return { rows, work: input * rowWork + rows * (COST.newGroup + keyWork) };
      }
      case 'window':
      case 'sort':
        return { rows: input, work: input * COST.sortRow };
      case 'limit':
        return { rows: Math.min(input, Number(node.count ?? Infinity)), work: input * COST.evaluateRow };
      case 'join':
        return this.join(node, input, inputs[1]?.rows ?? 0);
      case 'setOperation': {
        this.unite(node);
        const all = sum(inputs, ({ rows }) => rows);
        return {
          rows: node.operator === 'UNION' ? all : input,
          work: isUnionAll(node) ? 0 : all * COST.newGroup,
        };
      }
      case 'with':
        return { rows: inputs[1]?.rows ?? 0, work: 0 };
      case 'recursive':
        return { rows: input * GENERATED_ROWS, work: input * GENERATED_ROWS * COST.newGroup };
      case 'computedLimit':
      case 'sample':
        return { rows: input, work: 0 };
    }
  }

  private join(node: Join, left: number, right: number): { rows: number; work: number } {
    const space = node.keys.length > 0 ? this.keySpace(node.keys, left, right) : 1;
    const pairs = node.matching === 'condition' ? (left * right) / space : left;
    const matches = pairs * 0.5 ** node.conditions.length;
    const rows = {
      INNER: matches,
      LEFT: Math.max(left, matches),
      RIGHT: Math.max(right, matches),
      FULL: Math.max(left, right, matches),
      SEMI: Math.min(left, matches),
      RIGHT_SEMI: Math.min(right, matches),
      ANTI: left,
      RIGHT_ANTI: right,
      MARK: left,
      SINGLE: left,
    }[node.type];
    return { rows: Math.max(1, rows), work: left * COST.probeRow + right * COST.buildRow + pairs * COST.evaluateRow };
  }

  /** A column of a set operation has no more values than those of its arms have in all. */
  private unite({ columns, inputColumns }: SetOperation): void {
    for (const [at, id] of columns.entries()) {
      const arms = inputColumns.flatMap((arm) => this.domains.get(arm[at] ?? '') ?? []);
      if (arms.length < inputColumns.length) continue;
      // Arms often read the same column.
      const own = unique(arms);
      const [distinct, tableRows] = [sum(own, (it) => it.distinct), sum(own, (it) => it.tableRows)];
      this.domains.set(id, { distinct, tableRows, isGuess: arms.some((it) => it.isGuess) });
    }
  }

  /** A function of some columns has no more values than they have together. */
  private derive(columns: readonly Defined[]): void {
    for (const { id, expression } of columns.filter((it) => !isKept(it))) {
      const sources = columnsIn(expression);
      const width = expression.kind === 'column' ? this.widths.get(expression.id) : undefined;
      if (width !== undefined) this.widths.set(id, width);
      const known = sources.flatMap((source) => this.domains.get(source) ?? []);
      const [first] = known;
      if (known.length < sources.length) continue;
      if (first && expression.kind === 'column') this.domains.set(id, first);
      else {
        const distinct = productOf(known.map((it) => it.distinct));
        this.domains.set(id, { distinct, tableRows: first?.tableRows ?? 1, isGuess: known.some((it) => it.isGuess) });
      }
    }
  }
}

function productOf(numbers: readonly number[]): number {
  return numbers.reduce((all, it) => all * it, 1);
}
