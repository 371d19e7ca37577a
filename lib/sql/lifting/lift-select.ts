import { groupBy, present, unique } from '../../basics/collections.js';
import { type Call, column, conjunctsOf, type Expression, mapOrder, NULL, type Ordering } from '../expression.js';
import { rewrite, type WindowCall } from '../expression.js';
import { AGGREGATES } from '../functions.js';
import { CannotLift, liftExpression, liftOrder } from './lift-expression.js';
import { GROUPING, groupingValue, unionOfSets } from './lift-grouping-sets.js';
import { KeyColumns, type LiftContext, type Lifted, resolverFor, type Scoped } from './lift-scope.js';
import { type Defined, keeping, ONE_ROW, type Plan } from '../plan.js';
import type { ExpressionSyntax, ModifierSyntax, QuerySyntax, SampleSyntax, SelectSyntax } from '../parsing/syntax.js';

/** Takes one SELECT apart into operators, in the order in which SQL evaluates its clauses. */
export function liftSelect(
  node: QuerySyntax & SelectSyntax,
  from: Scoped,
  context: LiftContext,
  isRoot: boolean,
): Lifted {
  const resolve = resolverFor(from.scope);
  const lift = (syntax: ExpressionSyntax): Expression => liftExpression(syntax, resolve);
  const modifier = <T extends ModifierSyntax['type']>(type: T): (ModifierSyntax & { type: T }) | undefined =>
    node.modifiers.find((it): it is ModifierSyntax & { type: T } => it.type === type);
  const [distinct, limit] = [modifier('DISTINCT_MODIFIER'), modifier('LIMIT_MODIFIER')];
  const sort = modifier('ORDER_MODIFIER');
  if (node.qualify || node.having || node.modifiers.length > [distinct, limit, sort].filter(Boolean).length) {
    throw new CannotLift('its plan holds an unexpected clause');
  }

  const items = node.select_list.flatMap((item) =>
    item.class === 'STAR'
      ? from.scope.map(({ id, name }) => ({ name, expression: column(id) }))
      : [
          {
            name: item.alias || (item.class === 'COLUMN_REF' ? (item.column_names.at(-1) ?? '') : ''),
            expression: lift(item),
          },
        ],
  );
  const select = new Select(from.plan, context, {
    list: items.map(({ expression }) => expression),
    distinctOn: distinct?.distinct_on_targets.map(lift) ?? [],
    order: liftOrder(sort?.orders ?? [], lift),
  });
  if (node.sample) select.plan = liftSample(select.plan, node.sample);
  if (node.where_clause) {
    select.plan = { kind: 'filter', input: select.plan, conditions: conjunctsOf(lift(node.where_clause)) };
  }
  select.aggregate(
    node.group_expressions.map(lift),
    node.group_sets.map((set) => set.map(Number)),
  );
  select.windows();
  select.unnests();
  if (distinct) select.distinct();

  // The ORDER BY of an inner DISTINCT ON only says which rows it keeps.
  const order = distinct && !limit && !isRoot ? [] : select.pending.order;
  const input = limit ? liftLimit(select.plan, order, limit, lift, context) : sorted(select.plan, order);
  const computed = new KeyColumns(context.newColumn);
  const columns = select.pending.list.map((expression) => computed.of(expression));
  const kept = unique(columns).filter((id) => !computed.defined.some((defined) => defined.id === id));
  const plan: Plan = { kind: 'project', input, columns: [...keeping(kept), ...computed.defined] };
  return { plan, columns, names: items.map(({ name }) => name) };
}

/** The expressions that are still to be evaluated, over the plan so far. */
interface Pending {
  readonly list: readonly Expression[];
  readonly distinctOn: readonly Expression[];
  readonly order: readonly Ordering[];
}

class Select {
  constructor(
    public plan: Plan,
    private readonly context: LiftContext,
    public pending: Pending,
  ) {}

  /** Each of `sets` holds positions in `groups`. */
  aggregate(groups: readonly Expression[], sets: readonly (readonly number[])[]): void {
    const keyColumns = new KeyColumns(this.context.newColumn);
    const ids = groups.map((group) => keyColumns.of(group));
    const keys = unique(ids);
    const calls = this.extract((node): node is Call => node.kind === 'call' && AGGREGATES.has(node.name));
    if (sets.length === 0 && calls.length === 0) return;
    this.replaceKeys(keyColumns);
    const input = keyColumns.addTo(this.plan);
    const isGrouping = (node: Expression): node is Call => node.kind === 'call' && node.name === GROUPING;
    if (sets.length <= 1) {
      this.rewritePending((node) => (isGrouping(node) ? groupingValue(node, keys) : undefined));
      this.plan = { kind: 'aggregate', input, keys, calls };
      return;
    }
    if (calls.length > 0) throw new CannotLift('its plan holds grouping sets with aggregates');
    const keysOfSets = sets.map((set) => set.map((position) => present(ids[position], 'a key')));
    const union = unionOfSets(input, keys, keysOfSets, this.extract(isGrouping), this.context.newColumn);
    const renamed = new Map(union.keys.map((id, position) => [keys[position], column(id)]));
    this.rewritePending((node) => (node.kind === 'column' ? renamed.get(node.id) : undefined));
    this.plan = union.plan;
  }

  windows(): void {
    const keyColumns = new KeyColumns(this.context.newColumn);
    const calls = this.extract((node): node is WindowCall => node.kind === 'window').map(({ id, expression }) => {
      const keys = expression.partition.map((key) => keyColumns.of(key));
      return { id, keys: unique(keys).sort(), expression: { ...expression, partition: keys.map(column) } };
    });
    this.plan = keyColumns.addTo(this.plan);
    const unordered = (call: (typeof calls)[number]): number =>
      Number(call.keys.length + call.expression.order.length === 0);
    // A window over the rows as they come has to see them before another one sorts them.
    const groups = groupBy(
      calls.toSorted((a, b) => unordered(b) - unordered(a)),
      (call) => call.keys.join(),
    );
    for (const group of groups.values()) {
      this.plan = { kind: 'window', input: this.plan, keys: group[0]?.keys ?? [], calls: group };
    }
  }

  unnests(): void {
    const calls = this.extract((node): node is Call => node.kind === 'call' && node.name === 'unnest');
    if (calls.length > 0) this.plan = { kind: 'unnest', input: this.plan, calls };
  }

  distinct(): void {
    const { list, distinctOn } = this.pending;
    const keyColumns = new KeyColumns(this.context.newColumn);
    const keys = unique((distinctOn.length > 0 ? distinctOn : list).map((key) => keyColumns.of(key)));
    this.replaceKeys(keyColumns);
    this.plan = { kind: 'distinct', input: keyColumns.addTo(this.plan), keys, order: this.pending.order };
  }

  /** Moves matching expressions out of the pending ones, leaving columns in their place. */
  private extract<T extends Expression>(matches: (node: Expression) => node is T): Defined<T>[] {
    const columns = new KeyColumns(this.context.newColumn);
    this.rewritePending((node) => (matches(node) ? column(columns.of(node)) : undefined));
    return columns.defined as Defined<T>[];
  }

  private replaceKeys(keys: KeyColumns): void {
    const keyFor = (node: Expression): Expression | undefined => {
      const id = keys.find(node);
      return id ? column(id) : undefined;
    };
    // A constant that is a key may also be an argument that has to stay constant, so only the whole is replaced.
    const isConstant = (node: Expression): boolean =>
      node.kind === 'literal' || (node.kind === 'cast' && isConstant(node.input));
    this.rewritePending((node) => (isConstant(node) ? node : keyFor(node)));
  }

  private rewritePending(replace: (node: Expression) => Expression | undefined): void {
    const map = (expression: Expression): Expression => rewrite(expression, replace);
    const { list, distinctOn, order } = this.pending;
    this.pending = { list: list.map(map), distinctOn: distinctOn.map(map), order: mapOrder(order, map) };
  }
}

function sorted(input: Plan, order: readonly Ordering[]): Plan {
  return order.length > 0 ? { kind: 'sort', input, order } : input;
}

export function liftLimit(
  input: Plan,
  order: readonly Ordering[],
  node: ModifierSyntax & { type: 'LIMIT_MODIFIER' },
  lift: (node: ExpressionSyntax) => Expression,
  context: LiftContext,
): Plan {
  const percent = node.limit_type === 'PERCENTAGE';
  const [count, offset] = [wholeNumber(node.limit), wholeNumber(node.offset)];
  if (!percent && (!node.limit || count !== undefined) && (!node.offset || offset !== undefined)) {
    return { kind: 'limit', input, order, count, offset: offset ?? 0n };
  }
  const bound = (syntax: ExpressionSyntax | null): Plan => {
    if (syntax?.class === 'SUBQUERY') return context.subquery(syntax.subquery.node).plan;
    const expression = syntax ? lift(syntax) : NULL;
    return { kind: 'project', input: ONE_ROW, columns: [{ id: context.newColumn(), expression }] };
  };
  return {
    kind: 'computedLimit',
    input: sorted(input, order),
    count: bound(node.limit),
    offset: bound(node.offset),
    percent,
  };
}

function wholeNumber(node: ExpressionSyntax | null): bigint | undefined {
  if (node?.class === 'CAST') return wholeNumber(node.child);
  return node?.class === 'CONSTANT' && /^\d+$/.test(node.literal.text) ? BigInt(node.literal.text) : undefined;
}

function liftSample(input: Plan, { sample_size, is_percentage, method, seed, repeatable }: SampleSyntax): Plan {
  const size = `${sample_size.value.toString()} ${is_percentage ? 'PERCENT' : 'ROWS'}`;
  const clause = `${size} (${method}${repeatable ? `, ${seed.toString()}` : ''})`;
  return { kind: 'sample', input, clause, divisible: is_percentage && !repeatable && method !== 'Reservoir' };
}
