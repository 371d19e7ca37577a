import { present } from '../../basics/collections.js';
import { call, column, type ColumnId, columnsIn, type Expression, textLiteral } from '../../sql/expression.js';
import { mapOrder, type Ordering } from '../../sql/expression.js';
import { type Defined, expressionsOf, inputsOf, type Join, outputOf, type Plan } from '../../sql/plan.js';
import { type Relation, type Scan, withInputs } from '../../sql/plan.js';
import { printExpression } from '../../sql/print-expression.js';
import type { Snapshot } from '../../tables/table.js';

/** A column of a scan that has a dictionary, and what the plan does with its values before anything computes with them. */
export interface Candidate {
  readonly scan: Scan;
  readonly position: number;
  readonly dictionary: readonly string[];
  /** The operators that group, join or sort by it. */
  readonly keyOf: ReadonlySet<Plan>;
  /** Those that it passes through, which may move it. */
  readonly carriedBy: ReadonlySet<Plan>;
}

export interface Encoded extends Relation {
  readonly encoded: readonly Candidate[];
}

/** The plan has the code of each of these columns in its place. */
interface Coded {
  readonly plan: Plan;
  readonly codes: ReadonlyMap<ColumnId, Code>;
}

type Code = readonly string[];

/** It is in the message of a query that has met one. */
export const UNKNOWN_VALUE = 'a value that the dictionary lacks: ';

const NO_CODES: Coded['codes'] = new Map();
const codeOf = (id: ColumnId): ColumnId => `${id}_code`;

/**
 * Groups, joins, sorts and moves small numbers in the place of text. A value that the dictionary lacks fails a cast, and so
 * the query, which then runs as it was.
 *
 *   Aggregate(by s)            Project(s = values[code])
 *     Scan             =>        Aggregate(by code)
 *                                  Project(code = place of s in values)
 *                                    Scan
 */
export function encodeStrings(
  { plan, columns }: Relation,
  tables: readonly Pick<Snapshot, 'columns'>[],
  isWanted: (candidate: Candidate) => boolean,
): Encoded | undefined {
  const { origins, pairs } = trace(plan, tables);
  const chosen = new Set([...new Set(origins.values())].filter(isWanted));
  if (chosen.size === 0) return undefined;
  // The two sides of a join need the same codes.
  const codes = new Map([...chosen].map((it) => [it, { members: [it], values: it.dictionary }]));
  for (const pair of pairs) {
    const [one, other] = pair.map((it) => codes.get(it));
    if (!one || !other || one === other) continue;
    const values = [...new Set([...one.values, ...other.values])].sort((a, b) =>
      Buffer.from(a).compare(Buffer.from(b)),
    );
    const both = { members: [...one.members, ...other.members], values };
    for (const member of both.members) codes.set(member, both);
  }
  const codeFor = (id: ColumnId): Code | undefined => codes.get(origins.get(id) as Candidate)?.values;
  return { plan: decoded(encode(plan, codeFor)).plan, columns, encoded: [...chosen] };
}

/** The columns whose text an operator computes with. From there on they have no codes. */
function computedWith(node: Plan): Set<ColumnId> {
  const isKey = (it: Expression): boolean => it.kind === 'column' || ('order' in node && sortedBy(it) !== undefined);
  return new Set(expressionsOf(node).flatMap((it) => (isKey(it) ? [] : columnsIn(it))));
}

/** The column, if it is sorted by its bytes, as codes are. */
function sortedBy(key: Expression): ColumnId | undefined {
  const bare = key.kind === 'collate' && key.collation.toUpperCase() === 'C' ? key.input : key;
  return bare.kind === 'column' ? bare.id : undefined;
}

function trace(
  root: Plan,
  tables: readonly Pick<Snapshot, 'columns'>[],
): { origins: Map<ColumnId, Candidate>; pairs: Candidate[][] } {
  const origins = new Map<ColumnId, Candidate & { keyOf: Set<Plan>; carriedBy: Set<Plan> }>();
  const pairs: Candidate[][] = [];
  const visit = (node: Plan): ReadonlySet<ColumnId> => {
    const live = new Set(inputsOf(node).flatMap((input) => [...visit(input)]));
    if (!isOnScan(node)) for (const id of computedWith(node)) live.delete(id);
    const originOf = (id: ColumnId): ReturnType<typeof origins.get> => (live.has(id) ? origins.get(id) : undefined);
    switch (node.kind) {
      case 'scan':
        for (const { id, position } of node.columns) {
          const { dictionary } = present(tables[node.table]?.columns[position], 'a column');
          if (dictionary) origins.set(id, { scan: node, position, dictionary, keyOf: new Set(), carriedBy: new Set() });
          if (dictionary) live.add(id);
        }
        break;
      case 'project':
        for (const { id, expression } of node.columns) {
          const origin = expression.kind === 'column' ? originOf(expression.id) : undefined;
          if (origin) origins.set(id, origin);
          if (origin) live.add(id);
        }
        break;
      case 'filter':
        break;
      case 'aggregate':
      case 'distinct':
        for (const id of node.keys) originOf(id)?.keyOf.add(node);
        break;
      case 'sort':
      case 'limit':
        for (const { expression } of node.order) originOf(sortedBy(expression) ?? '')?.keyOf.add(node);
        break;
      case 'join':
        if (node.matching !== 'condition') return new Set();
        for (const { left, right } of node.keys) {
          const pair = [left, right].flatMap((id) => originOf(id) ?? []);
          if (pair.length === 2) pairs.push(pair.map((it) => (it.keyOf.add(node), it)));
        }
        break;
      default:
        return new Set();
    }
    const output = outputOf(node).filter((id) => live.has(id));
    if (node.kind === 'join' || node.kind === 'sort') for (const id of output) origins.get(id)?.carriedBy.add(node);
    return new Set(output);
  };
  visit(root);
  return { origins, pairs };
}

/** Codes are made above these, since rows that a filter on the scan drops need none. */
function isOnScan(node: Plan): boolean {
  return node.kind === 'scan' || ((node.kind === 'filter' || node.kind === 'project') && isOnScan(node.input));
}

function encode(node: Plan, codeFor: (id: ColumnId) => Code | undefined): Coded {
  if (isOnScan(node)) {
    const codes = new Map(outputOf(node).flatMap((id) => (codeFor(id) ? [[id, codeFor(id) as Code] as const] : [])));
    const columns = outputOf(node).map((id): Defined => {
      const values = codes.get(id);
      return values ? { id: codeOf(id), expression: placeIn(values, column(id)) } : { id, expression: column(id) };
    });
    return { plan: codes.size > 0 ? { kind: 'project', input: node, columns } : node, codes };
  }
  const wanted = computedWith(node);
  const inputs = inputsOf(node).map((input) => decoded(encode(input, codeFor), wanted));
  if (node.kind === 'join' && node.matching === 'condition') return join(node, inputs);
  const { plan: input, codes } = inputs[0] ?? { plan: node, codes: NO_CODES };
  const key = (id: ColumnId): ColumnId => (codes.has(id) ? codeOf(id) : id);
  const sorting = (order: readonly Ordering[]): Ordering[] =>
    mapOrder(order, (it) => (codes.has(sortedBy(it) ?? '') ? column(key(sortedBy(it) ?? '')) : it));
  switch (node.kind) {
    case 'filter':
      return { plan: { ...node, input }, codes };
    case 'project': {
      const passed = new Map<ColumnId, Code>();
      const columns = node.columns.map(({ id, expression }) => {
        const values = expression.kind === 'column' ? codes.get(expression.id) : undefined;
        if (!values || expression.kind !== 'column') return { id, expression };
        passed.set(id, values);
        return { id: codeOf(id), expression: column(codeOf(expression.id)) };
      });
      return { plan: { ...node, input, columns }, codes: passed };
    }
    case 'aggregate': {
      const kept = new Map([...codes].filter(([id]) => node.keys.includes(id)));
      return { plan: { ...node, input, keys: node.keys.map(key) }, codes: kept };
    }
    case 'distinct':
      return { plan: { ...node, input, keys: node.keys.map(key), order: sorting(node.order) }, codes };
    case 'sort':
    case 'limit':
      return { plan: { ...node, input, order: sorting(node.order) }, codes };
    default: {
      const plain = inputs.map((it) => decoded(it).plan);
      return { plan: withInputs(node, plain), codes: NO_CODES };
    }
  }
}

/** Only a cast that cannot fail is worked out once for each value of a file's own dictionary, which is three times as fast. */
function placeIn(values: Code, input: Expression): Expression {
  const type = `ENUM(${values.map((value) => printExpression(textLiteral(value))).join(', ')})`;
  const place = call('enum_code', { kind: 'cast', input, type, orNull: true });
  const failure: Expression = { kind: 'cast', input: call('||', textLiteral(UNKNOWN_VALUE), input), type: 'UTINYINT' };
  return { kind: 'operation', operator: 'COALESCE', operands: [place, failure] };
}

function join(node: Join, sides: readonly Coded[]): Coded {
  const all = new Map(sides.flatMap(({ codes }) => [...codes]));
  const unequal = new Set<ColumnId>();
  // A column may be in several keys, and is then decoded for all of them or for none.
  for (let size = -1; size !== unequal.size;) {
    size = unequal.size;
    for (const { left, right } of node.keys)
      if (all.get(left) !== all.get(right) || unequal.has(left) || unequal.has(right)) unequal.add(left).add(right);
  }
  const codes = new Map([...all].filter(([id]) => !unequal.has(id)));
  const key = (id: ColumnId): ColumnId => (codes.has(id) ? codeOf(id) : id);
  const plan = withInputs(
    { ...node, keys: node.keys.map((it) => ({ ...it, left: key(it.left), right: key(it.right) })) },
    sides.map((side) => decoded(side, unequal).plan),
  );
  const output = new Set(outputOf(node));
  return { plan, codes: new Map([...codes].filter(([id]) => output.has(id))) };
}

/** With the values again, of all the columns or of `only` these. */
function decoded(coded: Coded, only?: ReadonlySet<ColumnId>): Coded {
  const { plan, codes } = coded;
  const isWanted = (id: ColumnId): boolean => only?.has(id) ?? true;
  const wanted = new Map([...codes].flatMap(([id, values]) => (isWanted(id) ? [[codeOf(id), { id, values }]] : [])));
  if (wanted.size === 0) return coded;
  const columns = outputOf(plan).map((own): Defined => {
    const { id = own, values } = wanted.get(own) ?? {};
    if (!values) return { id, expression: column(id) };
    const code: Expression = { kind: 'cast', input: column(own), type: 'BIGINT' };
    const place = call('+', code, { kind: 'literal', form: 'number', text: '1' });
    return { id, expression: call('list_extract', call('list_value', ...values.map(textLiteral)), place) };
  });
  return {
    plan: { kind: 'project', input: plan, columns },
    codes: new Map([...codes].filter(([id]) => !isWanted(id))),
  };
}
