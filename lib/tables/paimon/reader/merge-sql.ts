/**
 * Merges the versions of each key. `deduplicate` and `first-row` pick one. The other engines fold them from the oldest on, a
 * step for each, because with retractions and sequence groups the result depends on their order.
 */
import { present } from '../../../basics/collections.js';
import { nullOf } from '../metadata/types.js';
import type { BranchRead, MergeRules } from '../paimon-read.js';
import { aggregationStep, type Folded, partialUpdateStep, ROW_KINDS } from './merge-steps.js';
import { KIND, SEQUENCE_NUMBER } from './row-reader.js';

/** Columns that tell apart the keys of different buckets, and that order versions with one sequence number. */
export const [UNIT, FILE] = ['unit', 'file'];

interface Merge {
  readonly rules: MergeRules;
  readonly columns: readonly (Folded & { readonly isKey: boolean })[];
  /** The names of the columns in which the versions of a key agree. */
  readonly keys: readonly string[];
  /** A SELECT for all the versions. */
  readonly stored: string;
}

export function isAddition(kind: string): string {
  return `${kind} IN (${ROW_KINDS.insert}, ${ROW_KINDS.updateAfter})`;
}

/** A SELECT for the live rows, with the read's columns as `c0`, `c1` and so on. `conditions` test the key alone. */
export function mergeSql(read: BranchRead, from: string, conditions: readonly string[]): string {
  const rules = present(read.merge, 'a merge engine');
  const known = [...read.keys, ...read.partitionKeys];
  const columns = read.columns.map((it, index) => ({ ...it, name: `c${index}`, isKey: known.includes(it.position) }));
  const keys = [UNIT, ...columns.filter(({ isKey }) => isKey).map(({ name }) => name)];
  const stored = `SELECT * FROM ${from} WHERE ${conditions.join(' AND ') || 'true'}`;
  const picks = rules.engine === 'deduplicate' || rules.engine === 'first-row';
  return (picks ? pickSql : foldSql)({ rules, columns, keys, stored });
}

function pickSql(merge: Merge): string {
  const { rules, columns, keys, stored } = merge;
  const names = columns.map(({ name }) => name).join(', ');
  const heeded = rules.ignoresDeletes || rules.engine === 'first-row' ? isAddition(KIND.name) : 'true';
  const order = orderOf(merge, rules.engine === 'deduplicate').map((term) => term.join(' '));
  const isPicked = `row_number() OVER (PARTITION BY ${keys.join(', ')} ORDER BY ${order.join(', ')}) = 1`;
  const picked = `SELECT ${names}, ${KIND.name} FROM (${stored}) WHERE ${heeded} QUALIFY ${isPicked}`;
  return `SELECT ${names} FROM (${picked}) WHERE ${isAddition(KIND.name)}`;
}

/**
 * Paimon takes a key's only version as it stands. Most keys have only one, so a first pass over the keys finds the others, and
 * just those are gathered in lists. The lists are short, since a file has a key once.
 */
function foldSql(merge: Merge): string {
  const { rules, columns, stored } = merge;
  const keys = merge.keys.join(', ');
  const folded = columns.filter(
    (it) => !it.isKey || rules.groups.some(({ sequence }) => sequence.includes(it.position)),
  );
  const step = (rules.engine === 'aggregation' ? aggregationStep : partialUpdateStep)(rules, folded);
  const state = (age: string, members: ReadonlyMap<string, string>): string =>
    `struct_pack(age := ${age}, ${[...step.keys()].map((name) => `${name} := ${members.get(name) ?? 'false'}`).join(', ')})`;
  const version = new Map([
    ...folded.map(({ name }) => [name, name] as const),
    ['kind', KIND.name],
    ['is_live', isAddition(KIND.name)],
  ]);
  const nulls = [...folded, { name: 'kind', field: KIND }].map(({ name, field }) => [name, nullOf(field)] as const);
  const age = `create_sort_key(${orderOf(merge, false)
    .map(([name, way]) => `${name}, '${way}'`)
    .join(', ')})`;

  const repeated = `SELECT ${keys} FROM stored GROUP BY ${keys} HAVING count(*) > 1`;
  const join = `JOIN repeated ON ${merge.keys.map((key) => `stored.${key} IS NOT DISTINCT FROM repeated.${key}`).join(' AND ')}`;
  const single = `SELECT ${columns.map(({ name }) => name).join(', ')} FROM stored ANTI ${join} WHERE ${isAddition(KIND.name)}`;
  // With an ORDER BY, the aggregate takes twice as long and cannot spill.
  const lists = `SELECT ${keys}, list(${state(age, version)}) AS versions FROM stored SEMI ${join} GROUP BY ${keys}`;
  const sorted = 'list_select(versions, list_grade_up(list_transform(versions, lambda version: version.age)))';
  const fold = `list_reduce(${sorted}, lambda state, version: ${state('state.age', step)}, ${state('CAST(NULL AS BLOB)', new Map(nulls))})`;
  const list = columns.map(({ name, isKey }) => (isKey ? name : `merged.${name}`)).join(', ');
  // A filter that is not volatile would be pushed down with a second copy of the fold.
  const merged = `SELECT ${list} FROM (SELECT ${keys}, ${fold} AS merged FROM (${lists})) WHERE merged.is_live OR random() < 0`;
  return `WITH stored AS NOT MATERIALIZED (${stored}), repeated AS MATERIALIZED (${repeated}) ${single} UNION ALL ${merged}`;
}

/** Each column with its direction. A NULL is the oldest value of a sequence field, whichever way that is sorted. */
function orderOf({ rules, columns }: Merge, isNewestFirst: boolean): [string, string][] {
  const way = (isReversed: boolean): string =>
    `${isReversed === isNewestFirst ? 'ASC' : 'DESC'} NULLS ${isNewestFirst ? 'LAST' : 'FIRST'}`;
  const nameOf = (wanted: number): string =>
    present(
      columns.find(({ position }) => position === wanted),
      'a column',
    ).name;
  return [
    ...rules.sequence.map((position): [string, string] => [nameOf(position), way(rules.isDescending)]),
    [SEQUENCE_NUMBER.name, way(false)],
    [FILE, way(false)],
  ];
}
