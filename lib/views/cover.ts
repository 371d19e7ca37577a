/** Makes the rows of a query's block from those of a view's. */
import { present } from '../basics/collections.js';
import { column, type ColumnId, columnsIn, type Expression, rewrite } from '../sql/expression.js';
import { nodesOf, type Plan, type Scan } from '../sql/plan.js';
import { type Block, columnOf, equalitiesOf, type Leaf, moved, partsOf } from './block.js';
import { Calendar, type Start, type Zone } from './calendar.js';
import { implies } from './implication.js';
import { type Equalities, isConstant } from './normal-form.js';

/** Why a view cannot be used. A later one came closer. */
export const MISSES = ['shape', 'filter', 'columns', 'aggregates'] as const;
export type Miss = (typeof MISSES)[number];

/** A stored column, and what it holds in terms of the view's block. */
export interface Output {
  readonly position: number;
  readonly expression: Expression;
  /** It stands for several values that are equal and yet differ, so it can only be compared and grouped by. */
  readonly isLoose?: boolean;
}

export interface CoverTools {
  /** The view's position among the tables of the new plan. */
  readonly table: number;
  readonly zone: Zone;
  readonly newColumn: () => ColumnId;
}

/** Ways to pair leaves, of which a table that is joined to itself has many. */
const MOST_PAIRINGS = 120;

/** One for each way in which the view has all of the rows that the query needs, or else why there is none. */
export function* coversOf(
  query: Block,
  view: Block,
  outputs: readonly Output[],
  tools: CoverTools,
): Generator<Cover | Miss> {
  const equalities = equalitiesOf(query);
  const given = query.conditions.map((it) => equalities.normal(it));
  let tries = 0;
  for (const leafFor of pairings(view.leaves, query.leaves)) {
    if (++tries > MOST_PAIRINGS) return;
    const texts = (tests: readonly Expression[] = []): string =>
      JSON.stringify(tests.map((it) => equalities.text(it)).sort());
    const isAttachedAlike = ({ id, attachment }: Leaf): boolean =>
      texts(attachment?.conditions.map((it) => moved(it, leafFor))) === texts(leafFor.get(id)?.attachment?.conditions);
    if (!view.leaves.every(isAttachedAlike)) continue;
    const leaves = view.leaves.map((leaf) => ({ ...leaf, id: present(leafFor.get(leaf.id), 'a leaf').id }));
    const conditions = view.conditions.map((it) => moved(it, leafFor));
    const own = equalitiesOf({ leaves, conditions });
    const lacking = conditions.find((it) => {
      const pair = own.pairIn(it);
      return pair ? !areEqual(pair, equalities) : !implies(given, equalities.normal(it));
    });
    if (lacking) yield own.pairIn(lacking) ? 'shape' : 'filter';
    else yield new Cover(query, { leaves, conditions, equalities: own, leafFor }, outputs, tools);
  }
}

function areEqual([left, right]: readonly [ColumnId, ColumnId], equalities: Equalities): boolean {
  return equalities.text(column(left)) === equalities.text(column(right));
}

function* pairings(wanted: readonly Leaf[], offered: readonly Leaf[]): Generator<Map<string, Leaf>> {
  const isLike = (one: Leaf, other: Leaf): boolean =>
    one.key === other.key && one.attachment?.type === other.attachment?.type;
  const count = (leaves: readonly Leaf[], like: Leaf): number => leaves.filter((it) => isLike(it, like)).length;
  if (wanted.some((leaf) => count(wanted, leaf) > count(offered, leaf))) return;
  const [first, ...rest] = wanted;
  if (!first) return void (yield new Map<string, Leaf>());
  for (const leaf of offered.filter((it) => isLike(it, first))) {
    const others = offered.filter((it) => it !== leaf);
    for (const pairing of pairings(rest, others)) yield pairing.set(first.id, leaf);
  }
}

/** A view's block in terms of the query's leaves. */
interface Paired extends Pick<Block, 'leaves' | 'conditions'> {
  readonly equalities: Equalities;
  readonly leafFor: ReadonlyMap<string, Leaf>;
}

/** A view's rows, joined to the leaves of the query that it lacks, and filtered further. */
export class Cover {
  /** The leaves of the query that the view lacks. */
  readonly extra: readonly Leaf[];
  /** The query's conditions that the view's rows may not meet. */
  readonly residual: readonly Expression[];
  private readonly stored = new Map<number, ColumnId>();
  private readonly added = new Map<ColumnId, ColumnId>();
  private readonly outputs = new Map<string, Output>();
  /** The values that the view's own filter gives some columns, by the text of those. */
  private readonly constants = new Map<string, Expression>();
  private readonly starts: readonly Start[];
  private readonly calendar: Calendar;

  constructor(
    private readonly query: Block,
    private readonly view: Paired,
    outputs: readonly Output[],
    private readonly tools: CoverTools,
  ) {
    const { equalities, leaves, conditions } = view;
    this.extra = query.leaves.filter(({ id }) => !leaves.some((leaf) => leaf.id === id));
    const met = conditions.map((it) => equalities.normal(it));
    this.residual = query.conditions.filter((it) => {
      const pair = equalities.pairIn(it);
      return pair ? !areEqual(pair, equalities) : !implies(met, equalities.normal(it));
    });
    for (const leaf of this.extra)
      for (const name of leaf.columns.keys()) this.added.set(columnOf(leaf, name), tools.newColumn());
    this.calendar = new Calendar((id) => this.typeOf(id), tools.zone);
    const stored = outputs
      .filter(({ expression }) => columnsIn(expression).length > 0)
      .map((output) => {
        const expression = equalities.normal(this.fromView(output.expression));
        this.outputs.set(equalities.text(expression), output);
        return { expression, read: () => this.read(output.position) };
      });
    this.starts = this.calendar.startsIn(
      stored,
      query.conditions.map((it) => equalities.normal(it)),
    );
    for (const test of met) {
      const [subject, value] = equalities.constantIn(test) ?? [];
      if (subject && value) this.constants.set(this.textOf(column(subject)), value);
    }
  }

  /** An expression of the view's, over the query's leaves. */
  fromView(expression: Expression): Expression {
    return moved(expression, this.view.leafFor);
  }

  /** The same for two expressions over the query's leaves only if they agree in all of the view's rows. */
  textOf(expression: Expression): string {
    return this.view.equalities.text(expression);
  }

  /** Whether the query keeps only rows with one value of this. */
  isPinned(expression: Expression): boolean {
    const text = this.textOf(expression);
    return this.query.conditions.some((test) => {
      const operands = test.kind === 'operation' && test.operator === '=' ? test.operands : [];
      return operands.some(isConstant) && operands.some((it) => this.textOf(it) === text);
    });
  }

  read(position: number): Expression {
    const id = this.stored.get(position) ?? this.tools.newColumn();
    this.stored.set(position, id);
    return column(id);
  }

  /** An expression over the query's leaves as one over the columns of `plan`, if the view has what it needs. */
  express(expression: Expression, isOnlyCompared = false): Expression | undefined {
    let isLacking = false;
    const map = (root: Expression, mayBeLoose: boolean): Expression =>
      rewrite(root, (node) => {
        if (node.kind === 'literal' || isConstant(node)) return node;
        const output = this.outputs.get(this.textOf(node));
        if (output && (!output.isLoose || (mayBeLoose && node === root))) return this.read(output.position);
        if (node.kind === 'column') {
          const [id, constant] = [this.added.get(node.id), this.constants.get(this.textOf(node))];
          if (constant) return constant;
          isLacking ||= id === undefined;
          return column(id ?? node.id);
        }
        const direct = this.fromPeriod(node);
        if (direct || node.kind !== 'operation' || !/^([<=>]+|IN|NOT IN|BETWEEN|IS .*)$/.test(node.operator))
          return direct;
        return { ...node, operands: node.operands.map((operand) => map(operand, true)) };
      });
    const mapped = map(expression, isOnlyCompared);
    return isLacking ? undefined : mapped;
  }

  /** To be called last, since it has the columns that were asked for until then. */
  plan(): Plan | undefined {
    const tests = (conditions: readonly Expression[]): (Expression | undefined)[] =>
      conditions.map((it) => this.express(it));
    const joins = [...this.extra.filter((it) => !it.attachment), ...this.extra.filter((it) => it.attachment)].map(
      (leaf) => ({
        leaf,
        conditions: tests(leaf.attachment?.conditions ?? []),
      }),
    );
    const residual = tests(this.residual);
    if ([...residual, ...joins.flatMap(({ conditions }) => conditions)].includes(undefined)) return undefined;
    // Its CTE may be defined inside what is replaced.
    if (this.extra.some(({ plan }) => nodesOf(plan).some(({ kind }) => kind === 'reference'))) return undefined;
    const columns = [...this.stored].map(([position, id]) => ({ id, position }));
    const scan: Scan = { kind: 'scan', id: -1, table: this.tools.table, columns, share: { kind: 'whole' } };
    const input = joins.reduce<Plan>(
      (left, { leaf, conditions }) => ({
        ...{ kind: 'join', type: leaf.attachment?.type ?? 'INNER', matching: 'condition', keys: [] },
        ...{ left, right: this.planOf(leaf), conditions: conditions as Expression[] },
      }),
      scan,
    );
    return residual.length > 0 ? { kind: 'filter', input, conditions: residual as Expression[] } : input;
  }

  private planOf(leaf: Leaf): Plan {
    const columns = [...leaf.columns].map(([name, { id }]) => ({
      id: present(this.added.get(columnOf(leaf, name)), 'a column'),
      expression: column(id),
    }));
    return { kind: 'project', input: leaf.plan, columns };
  }

  /** With the start of a period in the place of a column that the view has only so. */
  private fromPeriod(node: Expression): Expression | undefined {
    const need = this.starts.length > 0 ? this.calendar.needOf(this.view.equalities.normal(node)) : undefined;
    if (!need || this.outputs.has(this.textOf(column(need.column)))) return undefined;
    const found = this.starts.find((it) => it.column === need.column && need.isMetBy(it.unit));
    if (!found) return undefined;
    const start: Expression = {
      kind: 'cast',
      input: found.read(),
      type: present(this.typeOf(need.column), 'a type'),
    };
    return rewrite(node, (it) => (it.kind === 'column' ? start : undefined));
  }

  typeOf(id: ColumnId): string | undefined {
    const [leafId, name] = partsOf(id);
    const leaves = [...this.view.leaves, ...this.query.leaves].filter((leaf) => leaf.id === leafId);
    return leaves.flatMap(({ columns }) => columns.get(name)?.type ?? [])[0]?.storage.toString();
  }
}
