/** Turns the nodes of a plan into blocks. */
import { randomUUID } from 'node:crypto';
import { present } from '../basics/collections.js';
import { digestOf } from '../basics/digest.js';
import { isRepeatable } from '../planner/fragment.js';
import type { PlanTypes } from '../sql/column-type.js';
import { type Call, column, type ColumnId, columnsIn, type Expression, rewrite } from '../sql/expression.js';
import { isVolatile, readsClock } from '../sql/expression.js';
import { type Aggregate, type Distinct, expressionsOf, inputsOf, isUnionAll, type Join } from '../sql/plan.js';
import { nodesOf, outputOf, type Plan, type Project, type Reference } from '../sql/plan.js';
import { printExpression } from '../sql/print-expression.js';
import { type Block, columnOf, equalitiesOf, identify, type Leaf, partsOf } from './block.js';
import { implies } from './implication.js';
import { isExact, operation, ordered, renamed, testsOf } from './normal-form.js';

/** Putting expressions and CTEs in the place of their names could otherwise double a plan at each level. */
const MOST = { expressionCharacters: 20_000, leaves: 5000 };

type Cache = Map<Plan, Block>;

export class Describer {
  private readonly ctes = new Map<string, Plan>();
  private readonly known: Cache = new Map();
  private leaves = 0;

  /** `tableKeys` are equal for two tables only if those have the same columns and rows. */
  constructor(
    root: Plan,
    private readonly tableKeys: readonly string[],
    private readonly types: PlanTypes,
  ) {
    for (const node of nodesOf(root)) if (node.kind === 'with') this.ctes.set(node.name, node.definition);
  }

  of(node: Plan, cache = this.known): Block {
    const block = cache.get(node) ?? this.describe(node, cache);
    cache.set(node, block);
    return block;
  }

  /** Whether a CTE has the same rows however often it is worked out. */
  isSteady(name: string): boolean {
    const definition = this.ctes.get(name);
    if (!definition || !isRepeatable(definition, { types: this.types })) return false;
    return nodesOf(definition).every((node) => node.kind !== 'reference' || this.isSteady(node.name));
  }

  private describe(node: Plan, cache: Cache): Block {
    const isFickle = expressionsOf(node).some((it) => isVolatile(it) || readsClock(it));
    if (isFickle || this.leaves > MOST.leaves) return this.unlike(node);
    switch (node.kind) {
      case 'scan': {
        const positions = new Map(node.columns.map(({ id, position }) => [id, `${position}`]));
        return this.alone(node, present(this.tableKeys[node.table], 'a table'), (id) => positions.get(id) ?? '');
      }
      case 'filter': {
        const input = this.of(node.input, cache);
        return { ...input, conditions: [...input.conditions, ...testsOf(node.conditions.map(this.inliner(input)))] };
      }
      case 'project':
        return this.projected(node, this.of(node.input, cache));
      case 'with':
        return this.of(node.input, cache);
      case 'reference':
        return this.reference(node);
      case 'join':
        return this.join(node, cache);
      case 'aggregate':
        return this.grouped(node, this.of(node.input, cache));
      case 'distinct':
        return outputOf(node).every((id) => node.keys.includes(id))
          ? this.grouped(node, this.of(node.input, cache))
          : this.opaque(node, cache);
      default:
        return this.opaque(node, cache);
    }
  }

  /** Gives an expression of a block's columns as one of its leaves'. */
  inliner({ columns }: Pick<Block, 'columns'>): <T extends Expression>(expression: T) => T {
    const inline = (node: Expression): Expression | undefined => {
      if (node.kind === 'column') return present(columns.get(node.id), 'a column');
      const isIdle = node.kind === 'cast' && node.input.kind === 'column' && this.hasType(node.input.id, node.type);
      return isIdle ? inline(node.input) : undefined;
    };
    return <T extends Expression>(expression: T) => rewrite(expression, inline) as T;
  }

  private hasType(id: ColumnId, name: string): boolean {
    const storage = this.types.get(id)?.storage;
    return /^\w+(\([\d, ]+\))?$/.test(name) && !storage?.alias && storage?.toString() === name.replaceAll(' ', '');
  }

  private projected(node: Project | Reference, input: Block): Block {
    const inline = this.inliner(input);
    const columns = new Map(node.columns.map(({ id, expression }) => [id, inline(expression)]));
    const isLong = [...columns.values()].some((it) => printExpression(it).length > MOST.expressionCharacters);
    return isLong ? this.unlike(node) : { ...input, columns };
  }

  private reference(node: Reference): Block {
    const definition = node.recursion ? undefined : this.ctes.get(node.name);
    if (!definition) return this.unlike(node);
    // Each use has leaves of its own.
    const block = this.projected(node, this.of(definition, new Map()));
    if (this.isSteady(node.name)) return block;
    const { key, textOf } = identify(block);
    return this.alone(node, `shared ${key}`, (id) => textOf(present(block.columns.get(id), 'a column')));
  }

  private join(node: Join, cache: Cache): Block {
    const type = node.type === 'RIGHT' ? 'LEFT' : node.type.replace('RIGHT_', '');
    if (node.matching !== 'condition' || !(type === 'INNER' || type === 'LEFT' || type === 'SEMI' || type === 'ANTI'))
      return this.opaque(node, cache);
    const [first, second] = node.type.startsWith('RIGHT') ? [node.right, node.left] : [node.left, node.right];
    const kept = this.of(first, cache);
    const open = this.of(second, cache);
    const other = type === 'INNER' ? open : this.sealed(second, this.withoutCopiedTests(node, open, kept));
    const columns = new Map([...kept.columns, ...other.columns]);
    const tests = testsOf(joinTests(node).map(this.inliner({ columns })));
    if (type === 'INNER') {
      const conditions = [...kept.conditions, ...other.conditions, ...tests];
      return { leaves: [...kept.leaves, ...other.leaves], conditions, columns };
    }
    const attached = other.leaves.map((leaf): Leaf => ({ ...leaf, attachment: { type, conditions: tests } }));
    return { leaves: [...kept.leaves, ...attached], conditions: kept.conditions, columns };
  }

  /** The optimiser copies a filter on the kept side's key to the other side, where it drops only rows that would match none. */
  private withoutCopiedTests({ keys }: Join, other: Block, kept: Block): Block {
    const twins = new Map<string, Expression>();
    for (const { left, right } of keys) {
      const [own, twin] = other.columns.has(right) ? [right, left] : [left, right];
      const isSame = isExact(this.types.get(own)) && this.types.get(own)?.prototype === this.types.get(twin)?.prototype;
      if (isSame) twins.set(printExpression(this.inliner(other)(column(own))), this.inliner(kept)(column(twin)));
    }
    const given = kept.conditions.map(ordered);
    const isCopied = (test: Expression): boolean => {
      const mapped = rewrite(test, (it) => twins.get(printExpression(it)));
      return implies(given, ordered(mapped));
    };
    return { ...other, conditions: other.conditions.filter((it) => !isCopied(it)) };
  }

  /** A whole block as one leaf. */
  private sealed(plan: Plan, block: Block): Block {
    const { key, textOf } = identify(block);
    return this.alone(plan, `block ${key}`, (id) => textOf(present(block.columns.get(id), 'a column')));
  }

  /** Conditions on the keys alone are hoisted, since the optimiser pushes a filter on an aggregate's keys below it. */
  private grouped(node: Aggregate | Distinct, input: Block): Block {
    const inline = this.inliner(input);
    const keys = new Map(node.keys.map((id) => [id, inline(column(id))]));
    const calls = new Map(node.kind === 'aggregate' ? node.calls.map((it) => [it.id, inline(it.expression)]) : []);
    // Columns that are equal only through constants would not be, once those tests were hoisted.
    const all = equalitiesOf(input);
    const equalities = equalitiesOf({ ...input, conditions: input.conditions.filter((it) => all.pairIn(it)) });
    const exact = [...keys].filter(([id]) => isExact(this.types.get(id)));
    const keyByText = new Map(exact.map(([id, key]) => [equalities.text(key), column(id)]));
    const overKeys = input.conditions.map((condition) => {
      const mapped = rewrite(condition, (it) => keyByText.get(equalities.text(it)));
      const ids = columnsIn(mapped);
      return ids.length > 0 && ids.every((id) => keys.has(id)) && !equalities.pairIn(condition) ? mapped : undefined;
    });
    const { key, textOf } = identify({ ...input, conditions: input.conditions.filter((_, at) => !overKeys[at]) });
    const identity = JSON.stringify(['groups', key, [...keys.values()].map(textOf).sort()]);
    const textOfColumn = (id: ColumnId): string => textOf(present(keys.get(id) ?? calls.get(id), 'a column'));
    const block = this.alone(node, identity, textOfColumn);
    const named = <T>(all: Map<ColumnId, T>): Map<string, T> =>
      new Map([...all].map(([id, expression]) => [digestOf(textOfColumn(id)), expression]));
    const conditions = overKeys.flatMap((it) => (it ? this.inliner(block)(it) : []));
    const grouping = { input, keys: named(keys), calls: named<Call>(calls), hoisted: conditions.length };
    return { ...block, leaves: block.leaves.map((leaf) => ({ ...leaf, grouping })), conditions };
  }

  private opaque(node: Plan, cache: Cache): Block {
    const inputs = inputsOf(node).map((input) => this.sealed(input, this.of(input, cache)));
    const names = new Map(
      inputs.flatMap(({ columns }, at) =>
        [...columns].map(([id, it]) => [id, renamed(it, (own) => `${at}.${partsOf(own)[1]}`)] as const),
      ),
    );
    const textOf = (expression: Expression): string =>
      printExpression(rewrite(expression, (it) => (it.kind === 'column' ? names.get(it.id) : undefined)));
    const own = ownParts(node, textOf);
    if (!own) return this.unlike(node);
    const key = JSON.stringify([node.kind, own.does, inputs.map(({ leaves }) => leaves[0]?.key)]);
    return this.alone(node, key, (id) => own.columns?.get(id) ?? textOf(column(id)));
  }

  /** Its rows are like no others. */
  private unlike(node: Plan): Block {
    return this.alone(node, randomUUID(), (id) => id);
  }

  private alone(plan: Plan, key: string, textOf: (id: ColumnId) => string): Block {
    const leaf = { id: `l${this.leaves++}`, key: digestOf(key), plan };
    const named = outputOf(plan).map((id) => ({ id, name: digestOf(textOf(id)), type: this.types.get(id) }));
    return {
      leaves: [{ ...leaf, columns: new Map(named.map((it) => [it.name, it])) }],
      conditions: [],
      columns: new Map(named.map(({ id, name }) => [id, column(columnOf(leaf, name))])),
    };
  }
}

function joinTests({ keys, conditions }: Join): Expression[] {
  const equal = keys.map((it) =>
    operation(it.nullsMatch ? 'IS NOT DISTINCT FROM' : '=', column(it.left), column(it.right)),
  );
  return [...equal, ...conditions];
}

/** What decides an operator's rows beside its inputs, and the columns that it adds. Nothing if chance does. */
function ownParts(
  node: Plan,
  textOf: (expression: Expression) => string,
): { does: unknown; columns?: ReadonlyMap<ColumnId, string> } | undefined {
  const numbered = (ids: readonly ColumnId[]): Map<ColumnId, string> => new Map(ids.map((id, at) => [id, `#${at}`]));
  const order = 'order' in node ? node.order.map((it) => [textOf(it.expression), it.direction]) : [];
  switch (node.kind) {
    case 'sort':
      return { does: order };
    case 'limit':
      return { does: [order, `${node.count}`, `${node.offset}`] };
    case 'distinct':
      return { does: [order, node.keys.map((id) => textOf(column(id))).sort()] };
    case 'window':
    case 'unnest': {
      const columns = new Map(node.calls.map(({ id, expression }) => [id, textOf(expression)]));
      return { does: node.kind === 'unnest' ? [...columns.values()].sort() : [], columns };
    }
    case 'join':
      return {
        does: [node.type, node.matching, joinTests(node).map(textOf)],
        columns: numbered(node.mark ? [node.mark] : []),
      };
    case 'values':
      return { does: node.rows.map((row) => row.map(textOf)), columns: numbered(node.columns) };
    case 'generate':
      return { does: [textOf(node.call), node.ordinality], columns: numbered(node.columns) };
    case 'setOperation': {
      const arms = (at: number): string => node.inputColumns.map((ids) => textOf(column(ids[at] ?? ''))).join();
      const columns = new Map(node.columns.map((id, at) => [id, arms(at)]));
      return { does: [node.operator, node.all, isUnionAll(node) ? [] : [...columns.values()]], columns };
    }
    default:
      return undefined;
  }
}
