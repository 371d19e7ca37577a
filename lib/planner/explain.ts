import { formatCount, formatSize } from '../sizes.js';
import { column, type ColumnId, type Expression, mapOrder, type Ordering, rewrite } from '../sql/expression.js';
import { type Defined, inputsOf, isKept, nodesOf, type Plan, type Share } from '../sql/plan.js';
import { printExpression, printOrder } from '../sql/print-expression.js';
import { unique } from '../collections.js';
import { type Facts, factsOf } from './facts.js';
import type { Stage } from './stage.js';

const LONGEST_LINE = 200;

/** Describes stages for people. `measure` gives a line about each stage's size. */
export function explainStages(
  stages: readonly Stage[],
  facts: Pick<Facts, 'scans'>,
  measure: (stage: Stage) => string,
): string[] {
  const writer = new Writer(stages, facts);
  return stages.flatMap((stage) => {
    const { id, tasks, hash, isResult } = stage;
    const hashed = hash && `${formatCount(hash.partitions, 'partition')} by ${writer.list(hash.keys)}`;
    const title = `Stage ${id}: ${formatCount(tasks, 'task')} -> ${isResult ? 'result' : (hashed ?? 'shuffle')}`;
    return [title, `  ${measure(stage)}`, ...writer.tree(stage.plan, '  ', tasks > 1)];
  });
}

class Writer {
  private readonly names = new Map<ColumnId, string>();

  constructor(
    stages: readonly Stage[],
    private readonly facts: Pick<Facts, 'scans'>,
  ) {
    for (const node of stages.flatMap(({ plan }) => nodesOf(plan))) {
      if (node.kind === 'scan') {
        const { columns } = factsOf(facts, node).table;
        for (const { id, position } of node.columns) this.names.set(id, columns[position]?.name ?? id);
      } else if (node.kind === 'project' || node.kind === 'reference') {
        for (const { id, expression } of node.columns)
          if (expression.kind === 'column') this.names.set(id, this.name(expression.id));
      }
    }
  }

  list(ids: readonly ColumnId[]): string {
    return ids.map((id) => this.name(id)).join(', ');
  }

  tree(node: Plan, indent: string, isParallel: boolean): string[] {
    const line = this.line(node, isParallel)?.replace(/\s+/g, ' ').trim();
    const inputs = inputsOf(node).flatMap((input) => this.tree(input, line ? `${indent}  ` : indent, isParallel));
    return line
      ? [indent + (line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}...` : line), ...inputs]
      : inputs;
  }

  private line(node: Plan, isParallel: boolean): string | undefined {
    const by = (keys: readonly ColumnId[]): string => (keys.length > 0 ? ` by ${this.list(keys)}` : '');
    switch (node.kind) {
      case 'scan': {
        const { table, rowGroups, bytes } = factsOf(this.facts, node);
        const files = `${unique(rowGroups.map(({ file }) => file)).length} of ${formatCount(table.fileCount, 'file')}`;
        const size = `${files}, ${formatCount(rowGroups.length, 'row group')}, ${formatSize(bytes)}`;
        return `Scan ${table.name.name}${isParallel ? this.share(node.share) : ''}: ${size} [${this.list(node.columns.map(({ id }) => id))}]`;
      }
      case 'stageRead':
        return `Read stage ${node.stage}${isParallel ? this.share(node.share) : ''}`;
      case 'values':
        return `Values: ${formatCount(node.rows.length, 'row')}`;
      case 'generate':
        return `Call ${this.text(node.call)}`;
      case 'filter':
        return `Filter ${node.conditions.map((it) => this.text(it)).join(' AND ')}`;
      case 'project': {
        const computed = node.columns.filter((it) => !isKept(it) && it.expression.kind !== 'column');
        return computed.length > 0 ? `Compute ${this.definitions(computed)}` : undefined;
      }
      case 'unnest':
        return `Unnest ${this.definitions(node.calls)}`;
      case 'window':
        return `Window ${this.definitions(node.calls)}`;
      case 'aggregate': {
        const isPartial = node.calls.some(({ expression }) => expression.exportState);
        const isMerge = node.calls.some(({ expression }) => expression.name === 'combine_aggr');
        const calls = node.calls.map((it) => ({ ...it, expression: { ...it.expression, exportState: false } }));
        const title = isPartial ? 'Partial aggregate' : isMerge ? 'Merge aggregate' : 'Aggregate';
        return `${title}${by(node.keys)}${calls.length > 0 && !isMerge ? `: ${this.definitions(calls)}` : ''}`;
      }
      case 'distinct':
        return `Distinct${by(node.keys)}${this.order(node.order)}`;
      case 'sort':
        return `Sort${this.order(node.order)}`;
      case 'limit':
        return `${node.order.length > 0 ? 'Top' : 'Limit'} ${node.count ?? 'all'}${node.offset ? ` offset ${node.offset}` : ''}${this.order(node.order)}`;
      case 'computedLimit':
        return 'Limit, computed';
      case 'sample':
        return `Sample ${node.clause}`;
      case 'join': {
        const keys = node.keys.map(
          (key) => `${this.name(key.left)} ${key.nullsMatch ? 'IS NOT DISTINCT FROM' : '='} ${this.name(key.right)}`,
        );
        const on = [...keys, ...node.conditions.map((it) => this.text(it))].join(' AND ');
        const matching = node.matching === 'condition' ? '' : `${node.matching} `;
        return `Join ${matching}${node.type.toLowerCase().replace('_', ' ')}${on && ` on ${on}`}${node.mark ? ` as ${node.mark}` : ''}`;
      }
      case 'setOperation':
        return `${node.operator}${node.all ? ' ALL' : ''}`;
      case 'with':
        return `With ${node.name}`;
      case 'recursive':
        return `Recursion ${node.name}`;
      case 'reference':
        return `Read ${node.name}`;
    }
  }

  private share(share: Share): string {
    if (share.kind === 'range') return ` (by ranges of ${this.name(share.column)})`;
    return { whole: ' (broadcast)', slice: '', partition: ' (partitioned)' }[share.kind];
  }

  private name(id: ColumnId): string {
    return this.names.get(id) ?? id.replace(/_state$/, '');
  }

  private definitions(defined: readonly Defined[]): string {
    return defined.map(({ id, expression }) => `${this.name(id)} = ${this.text(expression)}`).join(', ');
  }

  private order(order: readonly Ordering[]): string {
    return printOrder(mapOrder(order, (it) => column(this.text(it))))
      .replace('ORDER BY', 'by')
      .replace(/ ASC| NULLS LAST/g, '');
  }

  /** Nearer to what the user wrote than the SQL that runs: no casts, and operators between their operands. */
  private text(expression: Expression): string {
    const simplify = (node: Expression): Expression | undefined => {
      if (node.kind === 'column') return column(this.name(node.id));
      if (node.kind === 'cast' || (node.kind === 'collate' && node.collation.toUpperCase() === 'C'))
        return rewrite(node.input, simplify);
      if (node.kind !== 'call' || /^\w/.test(node.name) || node.args.length !== 2) return undefined;
      const operator = { '~~': 'LIKE', '!~~': 'NOT LIKE', '~~*': 'ILIKE' }[node.name] ?? node.name;
      return column(`(${node.args.map((it) => printExpression(rewrite(it, simplify))).join(` ${operator} `)})`);
    };
    return printExpression(rewrite(expression, simplify)).replace(/"(\w+)"\(/g, '$1(');
  }
}
