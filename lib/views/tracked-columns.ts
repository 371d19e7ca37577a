/** The columns of a view by which a change to a table can be confined to some of the view's rows. */
import { present } from '../basics/collections.js';
import { type ColumnId, columnsIn, type Expression, rewrite, textLiteral } from '../sql/expression.js';
import { idsOf, type Join, nodesOf, outputOf, type Plan, type Relation, type Scan } from '../sql/plan.js';
import { printExpression } from '../sql/print-expression.js';
import { decimalText, isTimestamp, isZoned, type Value } from '../tables/bounds.js';
import { valueText } from '../tables/fields/values.js';
import { isDayOrTime, isUtc, unitOf } from '../tables/periods.js';
import type { TableColumn } from '../tables/table.js';
import type { Changes } from './cells.js';
import { holdsAll, isExactNumber } from './numbers.js';

/**
 * The view's `column` is a function of the table's `position` that keeps order, and is NULL for NULL. The view's rows with one
 * value of it depend on no row of the table that gives another.
 */
export interface TrackedColumn {
  readonly column: number;
  readonly table: number;
  readonly position: number;
  /** Of the table's column. */
  readonly type: string;
  /** Of one column, which is the table's. */
  readonly expression: Expression;
}

type Tables = readonly { readonly columns: readonly TableColumn[] }[];

/** A local clock may go back, but never by as much as this. */
const ZONE_MARGIN = 26n * 3_600_000_000_000n;

export function trackedColumns({ plan, columns }: Relation, tables: Tables): TrackedColumn[] {
  const scans = nodesOf(plan).filter((node) => node.kind === 'scan');
  return columns.flatMap((id, column) => {
    const found = trace(plan, id);
    if (!found || scans.filter(({ table }) => table === found.scan.table).length > 1) return [];
    const { scan, position, expression } = found;
    const { type } = present(tables[scan.table]?.columns[position], 'a column');
    const isNamed = type === 'VARCHAR' || type === 'BOOLEAN' || isExactNumber(type) || isDayOrTime(type);
    return isNamed && typeIfOrdered(expression, type)
      ? [{ column, table: scan.table, position, type, expression }]
      : [];
  });
}

/** SQL that holds for the rows of the view that the changes may touch, and is never true of others. `name` is the column. */
export function touchedSql(name: string, tracked: TrackedColumn, changes: Changes, timeZone: string): string {
  const { type, expression } = tracked;
  const margin = expression.kind !== 'column' && !isUtc(timeZone) && isZoned(type) ? ZONE_MARGIN : 0n;
  const at = (value: Value, way: bigint): string => {
    const constant = constantOf(type, typeof value === 'bigint' ? value + way * margin : value);
    return printExpression(rewrite(expression, (node) => (node.kind === 'column' ? constant : undefined)));
  };
  const tests = changes.ranges.map(({ min, max }) => `${name} BETWEEN ${at(min, -1n)} AND ${at(max, 1n)}`);
  return `(${[...tests, ...(changes.hasNulls ? [`${name} IS NULL`] : [])].join(' OR ') || 'false'})`;
}

export function untouchedSql(touched: string): string {
  return `NOT coalesce(${touched}, false)`;
}

/** Follows a column down through operators that keep the rows of its values apart. */
function trace(node: Plan, id: ColumnId): { scan: Scan; position: number; expression: Expression } | undefined {
  switch (node.kind) {
    case 'scan': {
      const { position } = present(
        node.columns.find((it) => it.id === id),
        'a column',
      );
      return { scan: node, position, expression: { kind: 'column', id } };
    }
    case 'project': {
      const { expression } = present(
        node.columns.find((it) => it.id === id),
        'a column',
      );
      const [input, other] = columnsIn(expression);
      const found = input && !other ? trace(node.input, input) : undefined;
      const inlined = (it: Expression): Expression | undefined =>
        it.kind === 'column' ? found?.expression : undefined;
      return found && { ...found, expression: rewrite(expression, inlined) };
    }
    case 'filter':
    case 'sort':
      return trace(node.input, id);
    case 'aggregate':
    case 'distinct':
    case 'window':
      return node.keys.includes(id) ? trace(node.input, id) : undefined;
    case 'unnest':
      return idsOf(node.calls).includes(id) ? undefined : trace(node.input, id);
    case 'join': {
      const side = rowWiseSides(node).find((it) => outputOf(it).includes(id));
      return side && trace(side, id);
    }
    default:
      return undefined;
  }
}

/** The sides of which each row gives the same result, whatever other rows the side has. */
function rowWiseSides({ type, matching, left, right }: Join): Plan[] {
  if (matching !== 'condition' || type === 'FULL') return [];
  return type === 'INNER' ? [left, right] : type.startsWith('RIGHT') ? [right] : [left];
}

/** What kind of value it has, if it never falls as its column rises. */
function typeIfOrdered(node: Expression | undefined, columnType: string): string | undefined {
  if (node?.kind === 'column') return columnType;
  const operand =
    node?.kind === 'cast' && !node.orNull ? node.input : node?.kind === 'call' ? node.args.at(-1) : undefined;
  const inner = operand && typeIfOrdered(operand, columnType);
  if (!node || !inner) return undefined;
  if (node.kind === 'cast') {
    // A local time that a zone skips would be put after later ones.
    const staysInCalendar = isDayOrTime(inner) && isDayOrTime(node.type) && (isZoned(inner) || !isZoned(node.type));
    // A file's bounds go through the cast, and may be those of rows that the view leaves out.
    return staysInCalendar || holdsAll(node.type, inner) ? node.type : undefined;
  }
  if (node.kind !== 'call' || !isDayOrTime(inner)) return undefined;
  if (node.name === 'year') return 'BIGINT';
  return node.name === 'date_trunc' && unitOf(node.args[0]) ? inner : undefined;
}

function constantOf(type: string, value: Value): Expression {
  return { kind: 'cast', type, input: textLiteral(textOf(type, value)) };
}

function textOf(type: string, value: Value): string {
  if (typeof value !== 'bigint') return Buffer.from(`${value}`, 'latin1').toString();
  if (type === 'BOOLEAN') return `${value !== 0n}`;
  if (type === 'DATE') return valueText('date', value);
  return isTimestamp(type) ? valueText(isZoned(type) ? 'timestamptz' : 'timestamp', value) : decimalText(value, type);
}
