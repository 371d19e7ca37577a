import { column, type ColumnId, type Expression, rewrite } from '../../sql/expression.js';
import type { Defined, Plan } from '../../sql/plan.js';
import { printExpression } from '../../sql/print-expression.js';
import { type Facts, factsOf } from '../facts.js';

const LONGEST_NAME = 40;
const OPERATOR_WORDS: Readonly<Record<string, string>> = { '~~': 'LIKE', '!~~': 'NOT LIKE', '~~*': 'ILIKE' };

/**
 * What EXPLAIN calls a plan's columns, since the exported plan keeps none of the user's aliases. A computed column goes by
 * its expression or, when that is long, by a label such as `sum_1`.
 */
export class ColumnNames {
  private readonly names = new Map<ColumnId, string>();
  /** A set operation's or recursion's columns go by the names of its first arm's. */
  private readonly firstArms = new Map<ColumnId, ColumnId | undefined>();
  private readonly labels = new Map<string, number>();

  /** `nodes` has inputs before their consumers. */
  constructor(nodes: readonly Plan[], facts: Pick<Facts, 'scans'>) {
    for (const node of nodes.filter((it) => 'inputColumns' in it)) {
      node.columns.forEach((id, index) => this.firstArms.set(id, node.inputColumns[0]?.[index]));
    }
    for (const node of nodes) {
      if (node.kind === 'scan') {
        const { columns } = factsOf(facts, node).table;
        for (const { id, position } of node.columns) this.add(id, () => columns[position]?.name ?? id);
      } else if (node.kind === 'project' || node.kind === 'reference') {
        for (const defined of node.columns) this.define(defined);
      } else if ('calls' in node) {
        for (const defined of node.calls) this.define(defined);
      } else if (node.kind === 'generate' || node.kind === 'values') {
        for (const id of node.columns)
          this.add(id, () => this.label(node.kind === 'values' ? 'value' : node.call.name));
      } else if (node.kind === 'join' && node.mark) {
        this.add(node.mark, () => this.label('found'));
      }
    }
  }

  /** An aggregate's state has the name of the aggregate. */
  of(id: ColumnId): string {
    const source = this.firstArms.get(id);
    return source && source !== id ? this.of(source) : (this.names.get(id.replace(/_state$/, '')) ?? id);
  }

  definition({ id, expression }: Defined): string {
    const [name, text] = [this.of(id), this.text(expression)];
    return name === text ? text : `${name} = ${text}`;
  }

  /** Nearer to what the user wrote than the SQL that runs: no casts, and operators between their operands. */
  text(expression: Expression): string {
    const simplify = (node: Expression): Expression | undefined => {
      const inner = unwrapped(node);
      if (inner) return rewrite(inner, simplify);
      if (node.kind === 'column') return column(this.of(node.id));
      if (node.kind !== 'call') return undefined;
      if (node.exportState) return rewrite({ ...node, exportState: false }, simplify);
      if (/^\w/.test(node.name) || node.args.length !== 2) return undefined;
      const operands = node.args.map((it) => printExpression(rewrite(it, simplify)));
      return column(`(${operands.join(` ${OPERATOR_WORDS[node.name] ?? node.name} `)})`);
    };
    return printExpression(rewrite(expression, simplify))
      .replace(/"(\w+)"\(/g, '$1(')
      .replaceAll('OVER ( ', 'OVER (')
      .replaceAll('count_star()', 'count(*)');
  }

  private define({ id, expression }: Defined): void {
    this.add(id, () => {
      const text = this.text(expression);
      return isRenaming(expression) || text.length <= LONGEST_NAME
        ? text
        : this.label(/^(\w+)\(/.exec(text)?.[1] ?? 'value');
    });
  }

  /** The first definition counts: later ones merge or pass on the same value. */
  private add(id: ColumnId, name: () => string): void {
    const key = id.replace(/_state$/, '');
    if (!this.names.has(key)) this.names.set(key, name());
  }

  private label(word: string): string {
    const count = (this.labels.get(word) ?? 0) + 1;
    this.labels.set(word, count);
    return `${word}_${count}`;
  }
}

/** Whether the expression is a column, apart from what EXPLAIN leaves out. */
export function isRenaming(expression: Expression): boolean {
  const inner = unwrapped(expression);
  return inner ? isRenaming(inner) : expression.kind === 'column';
}

function unwrapped(node: Expression): Expression | undefined {
  if (node.kind === 'cast' || (node.kind === 'collate' && node.collation.toUpperCase() === 'C')) return node.input;
  return node.kind === 'call' && node.name === 'finalize' ? node.args[0] : undefined;
}
