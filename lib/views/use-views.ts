/**
 * Puts views in the place of the parts of a plan that they can answer, from the top down.
 *
 *   Aggregate(month: sum(x))            Aggregate(month: sum(total))
 *     Filter(region = 'EU')      =>       Filter(region = 'EU')
 *       Join(sales, shops)                  Scan(view: month, region, sum(x) AS total)
 */
import { present } from '../basics/collections.js';
import type { PlanTypes } from '../sql/column-type.js';
import { type Call, column, type ColumnId, columnsIn, type Expression, rewrite } from '../sql/expression.js';
import { type Aggregate, type Defined, type Distinct, idsOf, inputsOf, nodesOf, outputOf } from '../sql/plan.js';
import { type Plan, type Relation, withInputs } from '../sql/plan.js';
import { type Block, type Grouping, partsOf } from './block.js';
import type { Zone } from './calendar.js';
import { type Cover, coversOf, type CoverTools, type Miss, MISSES, type Output } from './cover.js';
import { Describer } from './describe.js';
import { inTypeOf, isExact } from './normal-form.js';
import { RollUp } from './roll-up.js';
import { withoutFinalSort } from './stored-rows.js';

export interface TypedRelation extends Relation {
  readonly types: PlanTypes;
  /** As a `Describer` takes them. */
  readonly tableKeys: readonly string[];
}

interface Rows {
  readonly block: Block;
  readonly outputs: readonly Output[];
}

/** The ways to see a view's rows. */
export interface ViewShape extends Rows {
  /** If they are all the groups of an aggregate: its input, with the outputs that follow from its keys. */
  readonly groups?: Rows & { readonly keys: readonly Expression[]; readonly calls: readonly Output[] };
}

export function shapeOf({ plan, columns, types, tableKeys }: TypedRelation): ViewShape {
  const block = new Describer(plan, tableKeys, types).of(withoutFinalSort(plan));
  const outputs = columns.map((id, position) => ({ position, expression: present(block.columns.get(id), 'a column') }));
  const [leaf, other] = block.leaves;
  const grouping = other ? undefined : leaf?.grouping;
  if (!leaf || !grouping || block.conditions.length > grouping.hoisted) return { block, outputs };

  const namesIn = ({ expression }: Output): string[] => columnsIn(expression).map((id) => partsOf(id)[1]);
  const inside = (output: Output, meanings: Grouping['keys']): Output => ({
    ...output,
    expression: rewrite(output.expression, (it) =>
      it.kind === 'column' ? meanings.get(partsOf(it.id)[1]) : undefined,
    ),
  });
  const keyed = outputs.flatMap((output) => {
    if (!namesIn(output).every((name) => grouping.keys.has(name))) return [];
    const isLoose = namesIn(output).some((name) => !isExact(leaf.columns.get(name)?.type));
    return isLoose && output.expression.kind !== 'column' ? [] : [{ ...inside(output, grouping.keys), isLoose }];
  });
  const calls = outputs
    .filter((it) => it.expression.kind === 'column' && namesIn(it).every((name) => grouping.calls.has(name)))
    .map((it) => inside(it, grouping.calls));
  return {
    block,
    outputs,
    groups: { block: grouping.input, outputs: keyed, keys: [...grouping.keys.values()], calls },
  };
}

interface Rewritten {
  /** It scans each view as the table that comes that far after the query's own, with the types of the view's query. */
  readonly plan: Plan;
  /** For each view, how near it came, or nothing if it fits somewhere. */
  readonly misses: readonly (Miss | undefined)[];
}

/** Where several views would do, the first is taken. */
export function useViews(query: TypedRelation, views: readonly ViewShape[], zone: Zone): Rewritten {
  const rewriter = new Rewriter(query, views, zone);
  return { plan: rewriter.visit(query.plan), misses: rewriter.misses };
}

class Rewriter {
  readonly misses: (Miss | undefined)[];
  private readonly describer: Describer;
  private columns = 0;

  constructor(
    private readonly query: TypedRelation,
    private readonly views: readonly ViewShape[],
    private readonly zone: Zone,
  ) {
    this.describer = new Describer(query.plan, query.tableKeys, query.types);
    this.misses = views.map(() => 'shape');
  }

  visit(node: Plan): Plan {
    const replaced = this.mayReplace(node) && this.replace(node);
    if (replaced)
      return node.kind === 'limit' && node.order.length > 0
        ? { kind: 'sort', input: replaced, order: node.order }
        : replaced;
    // Which rows a seed picks depends on their order.
    if (node.kind === 'sample') return node;
    const rewritten = withInputs(
      node,
      inputsOf(node).map((input) => this.visit(input)),
    );
    const isUnread = rewritten.kind === 'with' && !referencesIn(rewritten.input).includes(rewritten.name);
    return isUnread ? rewritten.input : rewritten;
  }

  /** A view's rows come in no order. And they may differ from those of a CTE that the rest of the plan reads too. */
  private mayReplace(node: Plan): boolean {
    const isTopN = node.kind === 'limit' && node.order.length > 0;
    if (!isTopN && isSorted(node.kind === 'aggregate' ? node.input : node, this.query.plan)) return false;
    const defined = nodesOf(node).flatMap((it) => (it.kind === 'with' ? [it.name] : []));
    return referencesIn(node).every((name) => defined.includes(name) || this.describer.isSteady(name));
  }

  private replace(node: Plan): Plan | undefined {
    const plans = this.views.map((view, index) => {
      const tools = { table: this.query.tableKeys.length + index, zone: this.zone, newColumn: this.newColumn };
      for (const outcome of this.attempts(node, view, tools)) {
        const before = this.misses[index];
        const isNearer = typeof outcome !== 'string' || (before && MISSES.indexOf(outcome) > MISSES.indexOf(before));
        if (isNearer) this.misses[index] = typeof outcome === 'string' ? outcome : undefined;
        if (typeof outcome !== 'string') return outcome;
      }
      return undefined;
    });
    return plans.find(Boolean);
  }

  private *attempts(node: Plan, view: ViewShape, tools: CoverTools): Generator<Plan | Miss> {
    const over = function* (query: Block, rows: Rows, finish: (cover: Cover) => Plan | Miss): Generator<Plan | Miss> {
      for (const cover of coversOf(query, rows.block, rows.outputs, tools))
        yield typeof cover === 'string' ? cover : finish(cover);
    };
    const block = this.describer.of(node);
    yield* over(block, view, (cover) => this.projected(cover, outputOf(node), block) ?? 'columns');
    const input = block.leaves[0]?.plan === node ? block.leaves[0].grouping?.input : undefined;
    if (!input || (node.kind !== 'aggregate' && node.kind !== 'distinct')) return;
    const { groups } = view;
    if (groups) yield* over(input, groups, (cover) => this.rolledUp(node, input, cover, groups));
    yield* over(input, view, (cover) => this.grouped(node, input, cover) ?? 'columns');
  }

  private projected(cover: Cover, ids: readonly ColumnId[], block: Block): Plan | undefined {
    const columns = this.defined(ids, (id) => cover.express(present(block.columns.get(id), 'a column')));
    const input = columns && cover.plan();
    return input && { kind: 'project', input, columns };
  }

  /** The aggregate itself, over a view of its input's rows. */
  private grouped(node: Aggregate | Distinct, block: Block, cover: Cover): Plan | undefined {
    const calls = this.callsOf(node, block).map(({ id, expression }) => ({
      id,
      expression: cover.express(expression),
    }));
    if (!calls.every((it): it is Defined<Call> => it.expression?.kind === 'call')) return undefined;
    const keys = this.keysOf(node, block, cover);
    const input = keys && cover.plan();
    return input && aggregateOf(input, keys, calls);
  }

  private rolledUp(
    node: Aggregate | Distinct,
    block: Block,
    cover: Cover,
    view: Required<ViewShape>['groups'],
  ): Plan | Miss {
    // A total is a row even where there were none, so nothing can be joined to it or grouped from it.
    const isTotal = view.keys.length === 0;
    if (isTotal && node.keys.length + cover.extra.length + cover.residual.length > 0) return 'columns';
    const keys = this.keysOf(node, block, cover);
    if (!keys) return 'columns';
    const stored = new Map(view.calls.map((it) => [cover.textOf(cover.fromView(it.expression)), it.position]));
    const calls = new Map(this.callsOf(node, block).map(({ id, expression }) => [id, expression]));
    const callOf = (id: ColumnId): Call => present(calls.get(id), 'an aggregate');

    const keyTexts = node.keys.map((id) => cover.textOf(present(block.columns.get(id), 'a key')));
    const isKept = (key: Expression): boolean => keyTexts.includes(cover.textOf(key)) || cover.isPinned(key);
    const hasSameGroups =
      cover.extra.length === 0 &&
      isTotal === (keys.length === 0) &&
      view.keys.map((it) => cover.fromView(it)).every(isKept);
    const copied = hasSameGroups
      ? this.defined([...calls.keys()], (id) => {
          const position = stored.get(cover.textOf(callOf(id)));
          return position === undefined ? undefined : cover.read(position);
        })
      : undefined;
    const rollUp = new RollUp(cover, { stored, isTotal }, this.query.types, this.newColumn);
    const results = copied ?? this.defined([...calls.keys()], (id) => this.typed(id, rollUp.of(id, callOf(id))));
    const input = cover.plan();
    if (!input || !results) return input ? 'aggregates' : 'columns';
    if (copied) return { kind: 'project', input, columns: [...keys, ...copied] };
    const kept = idsOf(keys).map((id) => ({ id, expression: column(id) }));
    return { kind: 'project', input: aggregateOf(input, keys, rollUp.calls), columns: [...kept, ...results] };
  }

  private keysOf({ keys }: Aggregate | Distinct, block: Block, cover: Cover): Defined[] | undefined {
    return this.defined(keys, (id) => cover.express(present(block.columns.get(id), 'a key'), true));
  }

  private callsOf(node: Aggregate | Distinct, block: Block): Defined<Call>[] {
    const inline = this.describer.inliner(block);
    return node.kind === 'aggregate'
      ? node.calls.map(({ id, expression }) => ({ id, expression: inline(expression) }))
      : [];
  }

  /** A sum of sums or of counts has a wider type. */
  private typed(id: ColumnId, value: Expression | undefined): Expression | undefined {
    const type = present(this.query.types.get(id), 'a type');
    return value && type.state === undefined ? inTypeOf(value, type) : value;
  }

  /** All of them, or nothing. */
  private defined(ids: readonly ColumnId[], make: (id: ColumnId) => Expression | undefined): Defined[] | undefined {
    const columns = ids.map((id) => ({ id, expression: make(id) }));
    return columns.every((it): it is Defined => it.expression !== undefined) ? columns : undefined;
  }

  private readonly newColumn = (): ColumnId => `m${this.columns++}`;
}

function aggregateOf(rows: Plan, keys: readonly Defined[], calls: readonly Defined<Call>[]): Plan {
  const read = columnsIn(...calls.map(({ expression }) => expression)).map((id) => ({ id, expression: column(id) }));
  return {
    kind: 'aggregate',
    input: { kind: 'project', input: rows, columns: [...read, ...keys] },
    keys: idsOf(keys),
    calls,
  };
}

function isSorted(node: Plan, root: Plan): boolean {
  if (node.kind === 'reference')
    return nodesOf(root).some((it) => it.kind === 'with' && it.name === node.name && isSorted(it.definition, root));
  if (node.kind === 'sort' || (node.kind === 'limit' && node.order.length > 0)) return true;
  if (node.kind === 'setOperation') return node.inputs.some((input) => isSorted(input, root));
  return 'input' in node && node.kind !== 'aggregate' && isSorted(node.input, root);
}

function referencesIn(plan: Plan): string[] {
  return nodesOf(plan).flatMap((node) => (node.kind === 'reference' ? [node.name] : []));
}
