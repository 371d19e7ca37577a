import { type Call, column, type ColumnId, type Expression, type Ordering, type WindowCall } from './expression.js';

/**
 * Which rows of a source each task of a stage reads: all of them, any slice, the partitions that an earlier stage made,
 * or a range of one column's values.
 */
export type Share =
  | { readonly kind: 'whole' }
  | { readonly kind: 'slice' }
  | { readonly kind: 'partition' }
  | { readonly kind: 'range'; readonly column: ColumnId };

export interface Defined<E extends Expression = Expression> {
  readonly id: ColumnId;
  readonly expression: E;
}

/** A column of a source, by its position there. */
export interface SourceColumn {
  readonly id: ColumnId;
  readonly position: number;
}

export interface Scan {
  readonly kind: 'scan';
  /** Tells two scans of one table apart. */
  readonly id: number;
  /** The table's position among those of the query. */
  readonly table: number;
  readonly columns: readonly SourceColumn[];
  readonly share: Share;
}

export interface StageRead {
  readonly kind: 'stageRead';
  readonly stage: number;
  readonly columns: readonly SourceColumn[];
  readonly share: Share;
  /** The stage was cut so that one task can read all of it. */
  readonly gathered: boolean;
}

export interface Values {
  readonly kind: 'values';
  readonly columns: readonly ColumnId[];
  readonly rows: readonly (readonly Expression[])[];
  /** For EXPLAIN ANALYZE: what it stands in for, and why. */
  readonly change?: string;
}

/** A table function, called once for each row of its input. */
export interface Generate {
  readonly kind: 'generate';
  readonly input: Plan;
  readonly call: Call;
  readonly ordinality: boolean;
  readonly columns: readonly ColumnId[];
}

export interface Filter {
  readonly kind: 'filter';
  readonly input: Plan;
  readonly conditions: readonly Expression[];
}

export interface Project {
  readonly kind: 'project';
  readonly input: Plan;
  readonly columns: readonly Defined[];
}

export interface Unnest {
  readonly kind: 'unnest';
  readonly input: Plan;
  readonly calls: readonly Defined<Call>[];
}

export interface Window {
  readonly kind: 'window';
  readonly input: Plan;
  /** The partition keys that all the calls have. */
  readonly keys: readonly ColumnId[];
  readonly calls: readonly Defined<WindowCall>[];
  /** Its one call ranks rows, and a filter above it drops all that come after this rank. */
  readonly lastRank?: number;
}

export interface Aggregate {
  readonly kind: 'aggregate';
  readonly input: Plan;
  readonly keys: readonly ColumnId[];
  readonly calls: readonly Defined<Call>[];
}

/** Keeps the first row, in `order`, for each value of the keys. */
export interface Distinct {
  readonly kind: 'distinct';
  readonly input: Plan;
  readonly keys: readonly ColumnId[];
  readonly order: readonly Ordering[];
}

export interface Sort {
  readonly kind: 'sort';
  readonly input: Plan;
  readonly order: readonly Ordering[];
}

/** With an `order`, this is top-N. */
export interface Limit {
  readonly kind: 'limit';
  readonly input: Plan;
  readonly order: readonly Ordering[];
  readonly count?: bigint;
  readonly offset: bigint;
}

/** A limit that is known only at run time. `count` and `offset` each give one value. */
export interface ComputedLimit {
  readonly kind: 'computedLimit';
  readonly input: Plan;
  readonly count: Plan;
  readonly offset: Plan;
  readonly percent: boolean;
}

export interface Sample {
  readonly kind: 'sample';
  readonly input: Plan;
  /** What follows `USING SAMPLE`. */
  readonly clause: string;
  /** Whether samples of the parts add up to a sample of the whole. */
  readonly divisible: boolean;
}

export type JoinType =
  'INNER' | 'LEFT' | 'RIGHT' | 'FULL' | 'SEMI' | 'ANTI' | 'RIGHT_SEMI' | 'RIGHT_ANTI' | 'MARK' | 'SINGLE';

export interface JoinKey {
  readonly left: ColumnId;
  readonly right: ColumnId;
  readonly nullsMatch: boolean;
}

export interface Join {
  readonly kind: 'join';
  readonly type: JoinType;
  readonly matching: 'condition' | 'asof' | 'position';
  readonly left: Plan;
  readonly right: Plan;
  readonly keys: readonly JoinKey[];
  readonly conditions: readonly Expression[];
  readonly mark?: ColumnId;
  /** For a mark join: the right side has rows, even where this task's part of it has none. */
  readonly rightHasRows?: boolean;
  /** A skewed side has already been reduced to its distinct keys. */
  readonly isRelieved?: boolean;
  /** For EXPLAIN ANALYZE: what the real sizes of its inputs changed, and why. */
  readonly change?: string;
}

export interface SetOperation {
  readonly kind: 'setOperation';
  readonly operator: 'UNION' | 'INTERSECT' | 'EXCEPT';
  readonly all: boolean;
  readonly inputs: readonly Plan[];
  /** For each input, its columns in the order of `columns`. */
  readonly inputColumns: readonly (readonly ColumnId[])[];
  readonly columns: readonly ColumnId[];
}

/** Evaluates `definition` once, for all the references to it in `input`. */
export interface With {
  readonly kind: 'with';
  readonly name: string;
  readonly definition: Plan;
  readonly columns: readonly ColumnId[];
  readonly input: Plan;
}

export interface Reference {
  readonly kind: 'reference';
  readonly name: string;
  /** Reads the enclosing recursion's last round (`working`), or all its rounds so far (`recurring`). */
  readonly recursion?: 'working' | 'recurring';
  /** Each expression is a column of the definition. */
  readonly columns: readonly Defined[];
}

export interface Recursive {
  readonly kind: 'recursive';
  readonly name: string;
  readonly all: boolean;
  /** The anchor, then the step. */
  readonly inputs: readonly Plan[];
  readonly inputColumns: readonly (readonly ColumnId[])[];
  readonly columns: readonly ColumnId[];
  /** The list after `USING KEY`. */
  readonly keys: readonly Expression[];
}

export type Source = Scan | StageRead;

export type Plan =
  | Source
  | Values
  | Generate
  | Filter
  | Project
  | Unnest
  | Window
  | Aggregate
  | Distinct
  | Sort
  | Limit
  | ComputedLimit
  | Sample
  | Join
  | SetOperation
  | With
  | Reference
  | Recursive;

/** A plan, with the columns that are wanted of it in order. One may stand twice. */
export interface Relation {
  readonly plan: Plan;
  readonly columns: readonly ColumnId[];
}

export const ONE_ROW: Values = { kind: 'values', columns: [], rows: [[]] };

export function nothing(columns: readonly ColumnId[]): Values {
  return { kind: 'values', columns, rows: [] };
}

export function isNothing(node: Plan): node is Values & { readonly rows: readonly [] } {
  return node.kind === 'values' && node.rows.length === 0;
}

export function idsOf(columns: readonly { readonly id: ColumnId }[]): ColumnId[] {
  return columns.map(({ id }) => id);
}

export function keeping(ids: readonly ColumnId[]): Defined[] {
  return ids.map((id) => ({ id, expression: column(id) }));
}

export function isKept({ id, expression }: Defined): boolean {
  return expression.kind === 'column' && expression.id === id;
}

/** Adds columns to those that a plan already has. */
export function extend(input: Plan, added: readonly Defined[]): Plan {
  return added.length === 0 ? input : { kind: 'project', input, columns: [...keeping(outputOf(input)), ...added] };
}

/** Each combination of these columns' values, once. */
export function distinctOf(input: Plan, columns: readonly ColumnId[]): Distinct {
  const keys = [...new Set(columns)];
  return { kind: 'distinct', input: { kind: 'project', input, columns: keeping(keys) }, keys, order: [] };
}

export function inputsOf(node: Plan): readonly Plan[] {
  switch (node.kind) {
    case 'scan':
    case 'stageRead':
    case 'values':
    case 'reference':
      return [];
    case 'join':
      return [node.left, node.right];
    case 'setOperation':
    case 'recursive':
      return node.inputs;
    case 'with':
      return [node.definition, node.input];
    case 'computedLimit':
      return [node.input, node.count, node.offset];
    default:
      return [node.input];
  }
}

/** The inverse of `inputsOf`. Returns the node itself when nothing changes. */
export function withInputs<T extends Plan>(node: T, inputs: readonly Plan[]): T {
  if (inputsOf(node).every((input, index) => input === inputs[index])) return node;
  const [first, second, third] = inputs;
  switch (node.kind) {
    case 'join':
      return { ...node, left: first, right: second };
    case 'setOperation':
    case 'recursive':
      return { ...node, inputs };
    case 'with':
      return { ...node, definition: first, input: second };
    case 'computedLimit':
      return { ...node, input: first, count: second, offset: third };
    default:
      return { ...node, input: first };
  }
}

/** Rewrites from the top down. What `replace` returns is not entered. */
export function rewritePlan(node: Plan, replace: (node: Plan) => Plan | undefined): Plan {
  return (
    replace(node) ??
    withInputs(
      node,
      inputsOf(node).map((input) => rewritePlan(input, replace)),
    )
  );
}

/** Every node, inputs before their consumers. */
export function nodesOf(root: Plan): Plan[] {
  const nodes: Plan[] = [];
  const visit = (node: Plan): void => {
    inputsOf(node).forEach(visit);
    nodes.push(node);
  };
  visit(root);
  return nodes;
}

export function isSource(node: Plan): node is Source {
  return node.kind === 'scan' || node.kind === 'stageRead';
}

export function sourcesOf(root: Plan): Source[] {
  return nodesOf(root).filter(isSource);
}

/** The one set operation that compares no rows. */
export function isUnionAll({ operator, all }: SetOperation): boolean {
  return operator === 'UNION' && all;
}

export function outputOf(node: Plan): readonly ColumnId[] {
  switch (node.kind) {
    case 'scan':
    case 'stageRead':
    case 'project':
    case 'reference':
      return idsOf(node.columns);
    case 'values':
    case 'setOperation':
    case 'recursive':
      return node.columns;
    case 'generate':
      return [...outputOf(node.input), ...node.columns];
    case 'unnest':
    case 'window':
      return [...outputOf(node.input), ...idsOf(node.calls)];
    case 'aggregate':
      return [...node.keys, ...idsOf(node.calls)];
    case 'join':
      if (node.type === 'RIGHT_SEMI' || node.type === 'RIGHT_ANTI') return outputOf(node.right);
      if (node.type === 'SEMI' || node.type === 'ANTI') return outputOf(node.left);
      if (node.type === 'MARK') return [...outputOf(node.left), ...(node.mark ? [node.mark] : [])];
      return [...outputOf(node.left), ...outputOf(node.right)];
    default:
      return outputOf(node.input);
  }
}

/** The expressions that a node itself evaluates, keys included. */
export function expressionsOf(node: Plan): readonly Expression[] {
  const of = (items: readonly { readonly expression: Expression }[]): Expression[] =>
    items.map(({ expression }) => expression);
  switch (node.kind) {
    case 'values':
      return node.rows.flat();
    case 'generate':
      return [node.call];
    case 'filter':
      return node.conditions;
    case 'project':
      return of(node.columns);
    case 'unnest':
    case 'window':
      return of(node.calls);
    case 'aggregate':
      return [...node.keys.map(column), ...of(node.calls)];
    case 'distinct':
      return [...node.keys.map(column), ...of(node.order)];
    case 'sort':
    case 'limit':
      return of(node.order);
    case 'join':
      return [...node.keys.flatMap(({ left, right }) => [column(left), column(right)]), ...node.conditions];
    case 'setOperation':
    case 'recursive':
      return node.inputColumns.flat().map(column);
    default:
      return [];
  }
}
