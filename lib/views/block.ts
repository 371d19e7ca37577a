/**
 * A plan as a product of leaves, a filter and a list of expressions, which is the same however its joins and filters were
 * arranged. A leaf is a table, or any operator that does not fit that form, known by a digest of all that it does.
 */
import { compare, present } from '../basics/collections.js';
import { digestOf } from '../basics/digest.js';
import type { ColumnType } from '../sql/column-type.js';
import type { Call, ColumnId, Expression } from '../sql/expression.js';
import type { Plan } from '../sql/plan.js';
import { Equalities, isExact, renamed } from './normal-form.js';

export interface Leaf {
  /** Unique among those of one plan. The ids of its columns are this, a dot and their names. */
  readonly id: string;
  /** Two leaves with the same key have the same rows, and the same values in any two columns of the same name. */
  readonly key: string;
  readonly plan: Plan;
  /** By name: the plan's own column. */
  readonly columns: ReadonlyMap<string, { readonly id: ColumnId; readonly type: ColumnType | undefined }>;
  /** It is no factor of the product, and is joined to the rows of the leaves before it. */
  readonly attachment?: { readonly type: 'LEFT' | 'SEMI' | 'ANTI'; readonly conditions: readonly Expression[] };
  readonly grouping?: Grouping;
}

/** An aggregate or a DISTINCT. Its expressions are over the leaves of `input`. */
export interface Grouping {
  readonly input: Block;
  /** These two are by the names of the leaf's columns. */
  readonly keys: ReadonlyMap<string, Expression>;
  readonly calls: ReadonlyMap<string, Call>;
  /** The conditions of `input` that test only keys. They are not in the leaf's key, and the block around it has them. */
  readonly hoisted: number;
}

export interface Block {
  readonly leaves: readonly Leaf[];
  readonly conditions: readonly Expression[];
  /** The plan's columns, over those of the leaves. */
  readonly columns: ReadonlyMap<ColumnId, Expression>;
}

export function columnOf(leaf: Pick<Leaf, 'id'>, name: string): ColumnId {
  return `${leaf.id}.${name}`;
}

export function partsOf(id: ColumnId): [leaf: string, name: string] {
  const at = id.indexOf('.');
  return [id.slice(0, at), id.slice(at + 1)];
}

/** The same expression over other leaves, which have the same keys. */
export function moved(expression: Expression, leafFor: ReadonlyMap<string, Pick<Leaf, 'id'>>): Expression {
  return renamed(expression, (id) => {
    const [leaf, name] = partsOf(id);
    return columnOf(present(leafFor.get(leaf), 'a leaf'), name);
  });
}

/** An attached leaf's columns are left out, since a filter on them says nothing of the rows that its join compared. */
export function equalitiesOf({ leaves, conditions }: Pick<Block, 'leaves' | 'conditions'>): Equalities {
  const byId = new Map(leaves.map((leaf) => [leaf.id, leaf]));
  return new Equalities(conditions, (id) => {
    const [leafId, name] = partsOf(id);
    const leaf = byId.get(leafId);
    const type = leaf?.attachment ? undefined : leaf?.columns.get(name)?.type;
    return isExact(type) ? type?.prototype : undefined;
  });
}

/** What names a block's rows, and each expression over them, in a way that does not depend on the plan that it is from. */
export function identify(block: Pick<Block, 'leaves' | 'conditions'>): {
  key: string;
  textOf: (expression: Expression) => string;
} {
  const sorted = block.leaves.toSorted((a, b) => compare(a.key, b.key));
  const places = new Map(sorted.map((leaf, at) => [leaf.id, { ...leaf, id: `${at}` }]));
  const conditions = block.conditions.map((it) => moved(it, places));
  const equalities = equalitiesOf({ leaves: [...places.values()], conditions });
  const textOf = (expression: Expression): string => equalities.text(moved(expression, places));
  const others = conditions.filter((it) => !equalities.pairIn(it)).map((it) => equalities.text(it));
  const leaves = sorted.map(({ key, attachment }) => [
    key,
    attachment?.type,
    attachment?.conditions.map(textOf).sort(),
  ]);
  return { key: digestOf(JSON.stringify([leaves, equalities.groups, [...new Set(others)].sort()])), textOf };
}
