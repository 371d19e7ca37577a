import { present } from '../basics/collections.js';
import { isCollated, isNested, type PlanTypes } from './column-type.js';
import { call, column, type ColumnId, columnsIn, type Expression } from './expression.js';
import {
  type Defined,
  isKept,
  type Join,
  type JoinKey,
  type Plan,
  type Recursive,
  type Source,
  outputOf,
} from './plan.js';
import { printExpression, printList, printOrder } from './print-expression.js';

/** The FROM and WHERE of a SELECT whose list is still to be chosen. */
interface Clauses {
  readonly from: string;
  readonly where: readonly string[];
}

/** SQL has no relation without columns, so such a one gets this column, which nothing reads. */
export const FILLER = 'filler';

/**
 * Prints a plan as one SELECT with the given list. `nameInput` is called once for each source, and returns the name of a
 * relation that has the source's columns under their ids.
 */
export function printPlan(
  plan: Plan,
  types: PlanTypes,
  list: readonly string[],
  nameInput: (source: Source) => string,
): string {
  const printer = new Printer(types, nameInput);
  return select(list, printer.open(plan));
}

function select(list: readonly string[], { from, where }: Clauses, head = 'SELECT'): string {
  const columns = list.length > 0 ? list.join(', ') : `true AS ${FILLER}`;
  return `${head} ${columns} FROM ${from}${where.length > 0 ? ` WHERE ${where.join(' AND ')}` : ''}`;
}

function define(columns: readonly Defined[]): string[] {
  return columns.map((defined) =>
    isKept(defined) ? defined.id : `${printExpression(defined.expression)} AS ${defined.id}`,
  );
}

function columnList(columns: readonly ColumnId[]): string {
  return `(${columns.join(', ') || FILLER})`;
}

class Printer {
  private aliases = 0;

  constructor(
    private readonly types: PlanTypes,
    private readonly nameInput: (source: Source) => string,
  ) {}

  open(node: Plan): Clauses {
    switch (node.kind) {
      case 'scan':
      case 'stageRead':
        return { from: this.nameInput(node), where: [] };
      case 'values': {
        if (node.columns.length === 0) return { from: `range(${node.rows.length}) ${this.alias()}`, where: [] };
        if (node.rows.length === 0) {
          const list = node.columns.map((id) => `${present(this.types.get(id), 'a type').prototype} AS ${id}`);
          return this.nest(`SELECT ${list.join(', ')} WHERE false`);
        }
        return this.nest(`VALUES ${node.rows.map((row) => `(${printList(row)})`).join(', ')}`, node.columns);
      }
      case 'generate': {
        const source = `${printExpression(node.call)}${node.ordinality ? ' WITH ORDINALITY' : ''}`;
        const call = `${source} ${this.alias()}${columnList(node.columns)}`;
        const alone = node.input.kind === 'values' && node.input.columns.length === 0 && node.input.rows.length === 1;
        return { from: alone ? call : `(${this.closed(node.input)} CROSS JOIN ${call})`, where: [] };
      }
      case 'filter': {
        const { from, where } = this.open(node.input);
        return { from, where: [...where, ...node.conditions.map(printExpression)] };
      }
      case 'project':
        // Two copies of a CTE have the same columns inside, which the projection above each must hide.
        if (node.columns.length > 0 && node.columns.every(isKept)) return this.open(node.input);
        return this.nest(select(define(node.columns), this.open(node.input)));
      case 'unnest':
        return this.nest(select([...outputOf(node.input), ...define(node.calls)], this.open(node.input)));
      case 'window': {
        const calls = node.calls.map(({ id, expression }) => ({
          id,
          expression: { ...expression, partition: this.exactKeys(columnsIn(...expression.partition)) },
        }));
        return this.nest(select([...outputOf(node.input), ...define(calls)], this.open(node.input)));
      }
      case 'aggregate': {
        const list = [...node.keys, ...define(node.calls)];
        const grouping = node.keys.length > 0 ? ` GROUP BY ${printList(this.exactKeys(node.keys))}` : '';
        return this.nest(select(list.length > 0 ? list : ['count(*)'], this.open(node.input)) + grouping);
      }
      case 'distinct': {
        const head = `SELECT DISTINCT ON (${printList(this.exactKeys(node.keys))})`;
        return this.nest(select(outputOf(node), this.open(node.input), head) + printOrder(node.order));
      }
      case 'sort':
        return this.nest(this.query(node.input) + printOrder(node.order));
      case 'limit': {
        const limit = `${node.count === undefined ? '' : ` LIMIT ${node.count}`}${node.offset > 0 ? ` OFFSET ${node.offset}` : ''}`;
        return this.nest(this.query(node.input) + printOrder(node.order) + limit);
      }
      case 'computedLimit': {
        const count = `(${this.query(node.count)})${node.percent ? ' %' : ''}`;
        return this.nest(`${this.query(node.input)} LIMIT ${count} OFFSET (${this.query(node.offset)})`);
      }
      case 'sample':
        return this.nest(`${select(outputOf(node), this.nest(this.query(node.input)))} USING SAMPLE ${node.clause}`);
      case 'join':
        return this.join(node);
      case 'setOperation':
        return this.nest(this.arms(node, `${node.operator}${node.all ? ' ALL' : ''}`), node.columns);
      case 'with': {
        const definition = this.query(node.definition, node.columns);
        return this.nest(`WITH ${node.name} AS MATERIALIZED (${definition}) ${this.query(node.input)}`);
      }
      case 'reference': {
        const from = `${node.recursion === 'recurring' ? 'recurring.' : ''}${node.name} ${this.alias()}`;
        return this.nest(select(define(node.columns), { from, where: [] }));
      }
      case 'recursive': {
        const keys = node.keys.length > 0 ? ` USING KEY (${printList(node.keys)})` : '';
        const body = this.arms(node, node.all ? 'UNION ALL' : 'UNION');
        return this.nest(
          `WITH RECURSIVE ${node.name}${columnList(node.columns)}${keys} AS (${body}) FROM ${node.name}`,
        );
      }
    }
  }

  /**
   * An exported plan compares keys byte by byte, having applied a collation first where one counts. It does not for mode(), nor
   * for the columns on which a subquery is correlated, and binding such a key again would. This gives a form without one.
   */
  private uncollated(key: ColumnId): ((value: Expression) => Expression) | undefined {
    const type = this.types.get(key);
    return type && isCollated(type) ? (value) => call(isNested(type) ? 'hash' : 'encode', value) : undefined;
  }

  private exactKeys(keys: readonly ColumnId[]): Expression[] {
    return keys.flatMap((key) => [column(key), this.uncollated(key)?.(column(key)) ?? []].flat());
  }

  private joinKey({ left, right, nullsMatch }: JoinKey): string[] {
    if (!nullsMatch) return [`(${left} = ${right})`];
    const exact = this.uncollated(left) ?? this.uncollated(right);
    const sides = [column(left), column(right)];
    return (exact ? [sides, sides.map(exact)] : [sides]).map((operands) =>
      printExpression({ kind: 'operation', operator: 'IS NOT DISTINCT FROM', operands }),
    );
  }

  private join(node: Join): Clauses {
    const [left, right] = [this.closed(node.left), this.closed(node.right)];
    if (node.matching === 'position') return { from: `(${left} POSITIONAL JOIN ${right})`, where: [] };

    const keys = node.keys.flatMap((key) => this.joinKey(key));
    const condition = [...keys, ...node.conditions.map(printExpression)].join(' AND ') || 'true';
    const standard = ['INNER', 'LEFT', 'RIGHT', 'FULL', 'SEMI', 'ANTI'].includes(node.type);
    const words = standard ? `${node.type} JOIN` : `JOIN BY (TYPE ${node.type})`;
    const from = `(${left} ${node.matching === 'asof' ? 'ASOF ' : ''}${words} ${right} ON ${condition})`;
    if (node.type !== 'MARK') return { from, where: [] };

    // Every mark join calls its column the same, so it is renamed at once.
    const unknown = node.keys.map((key) => `${key.left} IS NULL`).join(' OR ');
    const marker = node.rightHasRows ? `CASE WHEN NOT (${unknown}) THEN __mark_join_marker END` : '__mark_join_marker';
    const list = [...outputOf(node.left), ...(node.mark ? [`${marker} AS ${node.mark}`] : [])];
    return this.nest(select(list, { from, where: [] }));
  }

  private arms(node: Pick<Recursive, 'inputs' | 'inputColumns'>, operator: string): string {
    return node.inputs.map((input, arm) => `(${this.query(input, node.inputColumns[arm])})`).join(` ${operator} `);
  }

  private query(node: Plan, columns = outputOf(node)): string {
    return select(columns, this.open(node));
  }

  /** Something that can stand beside JOIN. */
  private closed(node: Plan): string {
    const clauses = this.open(node);
    return clauses.where.length === 0 ? clauses.from : this.nest(select(outputOf(node), clauses)).from;
  }

  private nest(query: string, columns?: readonly ColumnId[]): Clauses {
    return { from: `(${query}) ${this.alias()}${columns ? columnList(columns) : ''}`, where: [] };
  }

  private alias(): string {
    return `r${this.aliases++}`;
  }
}
