import { formatCount, formatSize } from '../../basics/sizes.js';
import { column, type ColumnId, mapOrder, type Ordering } from '../../sql/expression.js';
import { type Defined, inputsOf, nodesOf, type Plan, type Share } from '../../sql/plan.js';
import { printOrder } from '../../sql/print-expression.js';
import { ColumnNames, isRenaming } from './column-names.js';
import { type Facts, factsOf } from '../facts.js';
import { aggregatePhase } from './stage-purpose.js';
import type { Stage } from '../stage.js';

const LONGEST_LINE = 200;

/** Describes stages for people. `describe` gives the lines about each stage's size and fate. */
export function explainStages(
  stages: readonly Stage[],
  facts: Pick<Facts, 'scans'>,
  describe: (stage: Stage) => readonly string[],
): string[] {
  const writer = new Writer(stages, facts);
  return stages.flatMap((stage) => {
    const { id, tasks } = stage;
    const title = `Stage ${id}: ${formatCount(tasks, 'task')} -> ${writer.output(stage)}`;
    return [title, ...describe(stage).map((line) => `  ${line}`), ...writer.tree(stage.plan, '  ', tasks > 1)];
  });
}

class Writer {
  private readonly names: ColumnNames;

  constructor(
    stages: readonly Stage[],
    private readonly facts: Pick<Facts, 'scans'>,
  ) {
    this.names = new ColumnNames(
      stages.flatMap(({ plan }) => nodesOf(plan)),
      facts,
    );
  }

  output({ isResult, isSummary, columns, hash, ranges, samples }: Stage): string {
    if (hash) return `${formatCount(hash.partitions, 'partition')} by ${this.list(hash.keys)}`;
    if (ranges) return `${formatCount(ranges.partitions, 'range')}${this.order(ranges.order)}`;
    if (samples) return `sample${this.order(samples.order)}`;
    return isResult ? 'result' : isSummary ? `runtime filter of ${this.list(columns)}` : 'shuffle';
  }

  private list(ids: readonly ColumnId[]): string {
    return ids.map((id) => this.names.of(id)).join(', ');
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
        const { table, files, rows, bytes, isUpperBound } = factsOf(this.facts, node);
        const share = `${files} of ${formatCount(table.fileCount, 'file')}`;
        const size = `${isUpperBound ? 'at most ' : ''}${share}, ${formatCount(rows, 'row')}, ${formatSize(bytes)}`;
        return `Scan ${table.name.name}${isParallel ? this.share(node.share) : ''}: ${size} [${this.list(node.columns.map(({ id }) => id))}]`;
      }
      case 'stageRead':
        return `Read stage ${node.stage}${isParallel ? this.share(node.share) : ''}`;
      case 'values':
        return node.rows.length === 0 ? 'Nothing' : `Values: ${formatCount(node.rows.length, 'row')}`;
      case 'generate':
        return `Call ${this.names.text(node.call)}`;
      case 'filter':
        return `Filter ${node.conditions.map((it) => this.names.text(it)).join(' AND ')}`;
      case 'project': {
        const computed = node.columns.filter((it) => !isRenaming(it.expression));
        return computed.length > 0 ? `Compute ${this.definitions(computed)}` : undefined;
      }
      case 'unnest':
        return `Unnest ${this.definitions(node.calls)}`;
      case 'window':
        return `Window ${this.definitions(node.calls)}`;
      case 'aggregate': {
        const phase = aggregatePhase(node);
        const isMerge = phase === 'merge';
        const title = phase === 'partial' ? 'Partial aggregate' : isMerge ? 'Merge aggregate' : 'Aggregate';
        return `${title}${by(node.keys)}${node.calls.length > 0 && !isMerge ? `: ${this.definitions(node.calls)}` : ''}`;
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
          (key) =>
            `${this.names.of(key.left)} ${key.nullsMatch ? 'IS NOT DISTINCT FROM' : '='} ${this.names.of(key.right)}`,
        );
        const on = [...keys, ...node.conditions.map((it) => this.names.text(it))].join(' AND ');
        const matching = node.matching === 'condition' ? '' : `${node.matching} `;
        return `Join ${matching}${node.type.toLowerCase().replace('_', ' ')}${on && ` on ${on}`}${node.mark ? ` as ${this.names.of(node.mark)}` : ''}`;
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
    if (share.kind === 'range') return ` (by ranges of ${this.names.of(share.column)})`;
    return { whole: ' (broadcast)', slice: '', partition: ' (partitioned)' }[share.kind];
  }

  private definitions(defined: readonly Defined[]): string {
    return defined.map((it) => this.names.definition(it)).join(', ');
  }

  private order(order: readonly Ordering[]): string {
    return printOrder(mapOrder(order, (it) => column(this.names.text(it))))
      .replace('ORDER BY', 'by')
      .replace(/ ASC| NULLS LAST/g, '');
  }
}
