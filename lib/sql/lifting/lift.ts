import { present, unique } from '../../basics/collections.js';
import { column, type ColumnId, columnsIn, conjunctsOf, type Expression, isVolatile } from '../expression.js';
import { SAFE_TABLE_FUNCTIONS } from '../functions.js';
import { CannotLift, liftCall, liftExpression, lookUp } from './lift-expression.js';
import { liftLimit, liftSelect } from './lift-select.js';
import { type Lifted, type LiftContext, type Scoped, KeyColumns, resolverFor, scopeOf } from './lift-scope.js';
import { type Join, type JoinKey, type JoinType, ONE_ROW, outputOf, type Plan, type SetOperation } from '../plan.js';
import { foldName } from '../quote.js';
import type { CteSyntax, ExpressionSyntax, FunctionSyntax, JoinSyntax, QuerySyntax } from '../parsing/syntax.js';
import type { RecursiveSyntax, TableSyntax } from '../parsing/syntax.js';

interface Cte {
  readonly name: string;
  readonly columns: readonly ColumnId[];
  readonly recursing: boolean;
}

type Ctes = ReadonlyMap<string, Cte>;

const JOIN_TYPES: Readonly<Record<string, JoinType>> = Object.fromEntries(
  (['INNER', 'LEFT', 'RIGHT', 'FULL', 'SEMI', 'ANTI', 'RIGHT_SEMI', 'RIGHT_ANTI', 'MARK', 'SINGLE'] as const).map(
    (type) => [type, type],
  ),
);

const MATCHINGS: Readonly<Record<string, Join['matching']>> = {
  REGULAR: 'condition',
  CROSS: 'condition',
  ASOF: 'asof',
  POSITIONAL: 'position',
};

const SET_OPERATORS: Readonly<Record<string, SetOperation['operator']>> = {
  UNION: 'UNION',
  INTERSECT: 'INTERSECT',
  EXCEPT: 'EXCEPT',
};

/**
 * Turns the SQL that `EXPLAIN (SQL)` exports into a plan. `standIns` has the path of each table's stand-in file.
 * Throws `CannotLift` for any form that it does not fully understand.
 */
export function lift(root: QuerySyntax, standIns: readonly string[]): Lifted {
  return new Lifter(standIns).query(root, new Map(), true);
}

class Lifter {
  private counter = 0;
  private readonly newColumn = (): ColumnId => `c${this.counter++}`;

  constructor(private readonly standIns: readonly string[]) {}

  query(node: QuerySyntax, outer: Ctes, isRoot = false): Lifted {
    const ctes = new Map(outer);
    const definitions = node.cte_map.map.map((syntax) => {
      const definition = this.definition(syntax, ctes);
      const name = `cte${this.counter++}`;
      ctes.set(foldName(syntax.key), { name, columns: definition.columns, recursing: false });
      return { name, definition };
    });
    const body = this.body(node, ctes, isRoot);
    const plan = definitions.reduceRight<Plan>(
      (input, { name, definition }) => ({
        kind: 'with',
        name,
        definition: definition.plan,
        columns: unique(definition.columns),
        input,
      }),
      body.plan,
    );
    return { ...body, plan };
  }

  private definition({ value }: CteSyntax, ctes: Ctes): Lifted {
    const node = value.query_node;
    return node.type === 'RECURSIVE_CTE_NODE' ? this.recursive(node, ctes) : this.query(node, ctes);
  }

  private recursive(node: QuerySyntax & RecursiveSyntax, outer: Ctes): Lifted {
    if (node.modifiers.length + node.cte_map.map.length > 0) throw new CannotLift('its recursion has a modifier');
    const anchor = this.query(node.left, outer);
    const columns = anchor.columns.map(this.newColumn);
    const name = `cte${this.counter++}`;
    const step = this.query(
      node.right,
      new Map(outer).set(foldName(node.cte_name), { name, columns, recursing: true }),
    );
    const resolve = resolverFor(scopeOf('', node.aliases, columns));
    const plan: Plan = {
      kind: 'recursive',
      name,
      all: node.union_all,
      inputs: [anchor.plan, step.plan],
      inputColumns: [anchor.columns, step.columns],
      columns,
      keys: node.key_targets.map((key) => liftExpression(key, resolve)),
    };
    return { plan, columns, names: node.aliases };
  }

  private body(node: QuerySyntax, ctes: Ctes, isRoot: boolean): Lifted {
    const context: LiftContext = { newColumn: this.newColumn, subquery: (query) => this.query(query, ctes) };
    if (node.type === 'SELECT_NODE') return liftSelect(node, this.table(node.from_table, ctes), context, isRoot);
    const [limit, ...others] = node.modifiers;
    if (node.type !== 'SET_OPERATION_NODE' || (limit && limit.type !== 'LIMIT_MODIFIER') || others.length > 0) {
      throw new CannotLift(`its plan holds a ${node.type} with modifiers`);
    }
    const arms = node.children.map((child) => this.query(child, ctes));
    const { names } = present(arms[0], 'a first arm');
    const columns = names.map(this.newColumn);
    const plan: Plan = {
      kind: 'setOperation',
      operator: lookUp(SET_OPERATORS, node.setop_type),
      all: node.setop_all,
      inputs: arms.map((arm) => arm.plan),
      inputColumns: arms.map((arm) => arm.columns),
      columns,
    };
    const liftBound = (bound: ExpressionSyntax): Expression => liftExpression(bound, () => undefined);
    return { plan: limit ? liftLimit(plan, [], limit, liftBound, context) : plan, columns, names };
  }

  private table(node: TableSyntax, ctes: Ctes): Scoped {
    if (node.sample) throw new CannotLift('its plan samples a table in place');
    const aliases = node.column_name_alias ?? [];
    switch (node.type) {
      case 'EMPTY':
        return { plan: ONE_ROW, scope: [] };
      case 'SUBQUERY': {
        const { plan, columns, names } = this.query(node.subquery.node, ctes);
        return { plan, scope: scopeOf(node.alias, [...aliases, ...names.slice(aliases.length)], columns) };
      }
      case 'EXPRESSION_LIST': {
        const rows = node.values.map((row) => row.map((cell) => liftExpression(cell, () => undefined)));
        const columns = present(rows[0], 'a row of values').map(this.newColumn);
        return { plan: { kind: 'values', columns, rows }, scope: scopeOf(node.alias, [], columns) };
      }
      case 'BASE_TABLE': {
        const { path } = node.qualified_name;
        const cte = ctes.get(foldName(path.at(-1) ?? ''));
        if (!cte) throw new CannotLift(`its plan reads ${path.join('.')}`);
        const columns = cte.columns.map((source) => ({ id: this.newColumn(), expression: column(source) }));
        const recursion = cte.recursing ? (path.length > 1 ? 'recurring' : 'working') : undefined;
        const names = aliases.length > 0 ? aliases : columns.map((_, index) => `c${index}`);
        const ids = columns.map(({ id }) => id);
        return {
          plan: { kind: 'reference', name: cte.name, recursion, columns },
          scope: scopeOf(node.alias, names, ids),
        };
      }
      case 'TABLE_FUNCTION':
        return this.tableFunction(node, { plan: ONE_ROW, scope: [] });
      case 'JOIN':
        return this.join(node, ctes);
      default:
        throw new CannotLift(`its plan holds a ${node.type}`);
    }
  }

  private tableFunction(node: TableSyntax & { type: 'TABLE_FUNCTION' }, input: Scoped): Scoped {
    const aliases = node.column_name_alias ?? [];
    const ids = aliases.map(this.newColumn);
    const scope = [...input.scope, ...scopeOf(node.alias, aliases, ids)];
    const name = node.function.function_name;
    if (name === 'read_parquet') {
      const table = this.standIns.indexOf(constantText(node.function.arguments[0]?.expression) ?? '');
      if (table < 0) throw new CannotLift('its plan reads a file that is no table');
      const columns = ids.map((id, position) => ({ id, position }));
      return { plan: { kind: 'scan', id: this.counter++, table, columns, share: { kind: 'whole' } }, scope };
    }
    if (!SAFE_TABLE_FUNCTIONS.has(name)) throw new CannotLift(`its plan calls ${name}`);
    const resolve = resolverFor(input.scope);
    const call = liftCall(withNamedArguments(node.function), (argument) => liftExpression(argument, resolve));
    const ordinality = node.with_ordinality === 'WITH_ORDINALITY';
    return { plan: { kind: 'generate', input: input.plan, call, ordinality, columns: ids }, scope };
  }

  private join(node: JoinSyntax, ctes: Ctes): Scoped {
    const left = this.table(node.left, ctes);
    if (node.ref_type === 'CROSS' && node.right.type === 'TABLE_FUNCTION' && isLateral(node.right.function)) {
      return this.tableFunction(node.right, left);
    }
    if (node.using_columns.length > 0) throw new CannotLift('its plan holds a join with USING');
    const right = this.table(node.right, ctes);
    const resolve = resolverFor([...left.scope, ...right.scope]);

    const [leftKeys, rightKeys] = [new KeyColumns(this.newColumn), new KeyColumns(this.newColumn)];
    const [leftColumns, rightColumns] = [new Set(outputOf(left.plan)), new Set(outputOf(right.plan))];
    const isOver = (side: ReadonlySet<ColumnId>, expression: Expression): boolean => {
      const used = columnsIn(expression);
      return used.length > 0 && used.every((id) => side.has(id)) && !isVolatile(expression);
    };
    const keys: JoinKey[] = [];
    const conditions: Expression[] = [];
    for (const condition of node.condition ? conjunctsOf(liftExpression(node.condition, resolve)) : []) {
      const nullsMatch = condition.kind === 'operation' && condition.operator === 'IS NOT DISTINCT FROM';
      const sides =
        condition.kind === 'operation' && (nullsMatch || condition.operator === '=') ? condition.operands : [];
      const leftKey = sides.find((side) => isOver(leftColumns, side));
      const rightKey = sides.find((side) => isOver(rightColumns, side));
      if (leftKey && rightKey) keys.push({ left: leftKeys.of(leftKey), right: rightKeys.of(rightKey), nullsMatch });
      else conditions.push(condition);
    }

    const type = lookUp(JOIN_TYPES, node.join_type);
    const mark = type === 'MARK' ? this.newColumn() : undefined;
    const plan: Join = {
      kind: 'join',
      type,
      matching: lookUp(MATCHINGS, node.ref_type),
      left: leftKeys.addTo(left.plan),
      right: rightKeys.addTo(right.plan),
      keys,
      conditions,
      mark,
    };
    const visible = new Set(outputOf(plan));
    const marker = mark ? scopeOf('', ['__mark_join_marker'], [mark]) : [];
    return { plan, scope: [...left.scope, ...right.scope, ...marker].filter(({ id }) => visible.has(id)) };
  }
}

function constantText(node: ExpressionSyntax | undefined): string | undefined {
  if (node?.class === 'CAST') return constantText(node.child);
  return node?.class === 'CONSTANT' ? node.literal.text : undefined;
}

/** The export writes a table function's options as `name = value`, which parses as a comparison with a column. */
function withNamedArguments(node: FunctionSyntax): FunctionSyntax {
  const named = node.arguments.map((argument) => {
    const { expression } = argument;
    if (expression.class !== 'COMPARISON' || expression.left.class !== 'COLUMN_REF') return argument;
    // Real columns come with their table's name.
    const [name = '', ...rest] = expression.left.column_names;
    return rest.length === 0 ? { name, expression: expression.right } : argument;
  });
  return { ...node, arguments: named };
}

function isLateral(node: FunctionSyntax): boolean {
  return JSON.stringify(withNamedArguments(node)).includes('"class":"COLUMN_REF"');
}
