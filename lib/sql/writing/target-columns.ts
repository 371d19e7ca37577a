/** The table that a statement changes, and which of its columns a statement's values go to. */
import { didYouMean } from '../../basics/suggest.js';
import { NunatakError } from '../../errors.js';
import { foldName } from '../quote.js';
import type { TableName } from '../lifting/stand-in.js';
import type { Piece } from './composer.js';
import type { Name } from './write-statement.js';

export interface TargetColumn {
  readonly name: string;
  /** DuckDB's name for it. */
  readonly type: string;
}

export interface Target {
  readonly name: TableName;
  readonly columns: readonly TargetColumn[];
}

/** SQL for the value of each of the table's columns that is given one. */
export type Values = ReadonlyMap<TargetColumn, readonly Piece[]>;

/** The columns that `count` values go to: those that are named, or else all. */
export function columnsFor(
  target: Target,
  names: readonly Name[] | undefined,
  count: number,
  where: () => string,
): readonly TargetColumn[] {
  const columns = names ? namedColumns(target, names) : target.columns;
  if (columns.length === count) return columns;
  const has = names ? 'The list has' : `The table ${target.name.name} has`;
  const given = `${count} ${count === 1 ? 'value was' : 'values were'} given`;
  const wanted = `${columns.length} ${columns.length === 1 ? 'column' : 'columns'}`;
  throw new NunatakError('INVALID_QUERY', `${has} ${wanted}, and ${given}${where()}`);
}

function namedColumns({ name: table, columns }: Target, names: readonly Name[]): TargetColumn[] {
  const byName = new Map(columns.map((column) => [foldName(column.name), column]));
  const found = new Set<TargetColumn>();
  for (const { name, where } of names) {
    const column = byName.get(foldName(name));
    if (!column) {
      const known = columns.map((it) => it.name);
      const message = `The table ${table.name} has no column ${name}.${didYouMean(name, known)}`;
      throw new NunatakError('INVALID_QUERY', message + where());
    }
    if (found.has(column)) throw new NunatakError('INVALID_QUERY', `The column ${name} is given two values${where()}`);
    found.add(column);
  }
  return [...found];
}

/** An empty value is DEFAULT, which in a table of version 2 is NULL. */
export function valuesFor(columns: readonly TargetColumn[], given: readonly Piece[]): Values {
  return new Map(columns.map((column, at) => [column, [given[at]?.length ? given[at] : 'NULL']]));
}

/** A value for each of the table's columns, of exactly its type. */
export function wholeRow(target: Target, values: Values, otherwise: (column: TargetColumn) => string): Piece[][] {
  return target.columns.map((column) => cast(values.get(column) ?? [otherwise(column)], column));
}

export function cast(value: readonly Piece[], { type }: TargetColumn): Piece[] {
  return ['CAST((', ...value, `) AS ${type})`];
}

/** Names of ours, which a user's expression does not mean by chance. */
export function placeName(at: number): string {
  return `"#${at + 1}"`;
}
