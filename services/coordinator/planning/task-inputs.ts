/** What one task reads of one source. */
import { groupBy, present, sum } from '../../../lib/basics/collections.js';
import type { KeyRange, Sieve } from '../../../lib/planner/tasks/assign.js';
import { bytesOf } from '../../../lib/planner/facts.js';
import { entire, type Piece, rowsIn } from '../../../lib/planner/tasks/pieces.js';
import type { SealedStage } from '../../../lib/planner/stage.js';
import type { Part, PartRead, TaskInput } from '../../../lib/protocol/task-spec.js';
import type { PlanTypes } from '../../../lib/sql/column-type.js';
import { decodeColumn } from '../../../lib/sql/exchange-encoding.js';
import { typedNull } from '../../../lib/sql/expression.js';
import type { StageRead } from '../../../lib/sql/plan.js';
import { printExpression } from '../../../lib/sql/print-expression.js';
import { fileColumn } from '../../../lib/sql/read-files.js';
import { rangeSql, sieveSql } from '../../../lib/sql/stage-sql.js';
import type { TablePredicate } from '../../../lib/tables/predicate.js';
import type { DataFile, Split, TableColumn } from '../../../lib/tables/table.js';
import type { Slice } from '../running/run.js';
import { remoteFields } from './remote-reads.js';
import type { ScanSource } from './scan-source.js';

export interface Share {
  readonly input: Omit<TaskInput, 'name'>;
  readonly rowsIn: number;
  readonly bytesIn: number;
  readonly slice?: Slice;
}

type Rows = readonly [number, number];

/** For each file, the rows from its first wanted split to its last. */
export class WantedRows {
  private readonly rows = new WeakMap<DataFile, Rows>();

  /** Takes all of a file's splits at once. */
  add(splits: readonly Split[]): this {
    for (const [file, own] of groupBy(splits, (split) => split.file)) this.rows.set(file, rowsOf(own.map(entire)));
    return this;
  }

  /** Row numbers only divide a file between tasks. The row groups that a filter rules out, a leaf skips by itself. */
  shareOf(file: DataFile, pieces: readonly Piece<Split>[]): Rows | undefined {
    const rows = rowsOf(pieces);
    return rows.join() === this.rows.get(file)?.join() ? undefined : rows;
  }
}

function rowsOf(pieces: readonly Piece<Split>[]): Rows {
  const [first, last] = [present(pieces[0], 'a piece'), present(pieces.at(-1), 'a piece')];
  return [first.unit.firstRow + first.from, last.unit.firstRow + last.to];
}

export function prototypeOf(column: TableColumn | undefined): string {
  return printExpression(typedNull(present(column, 'a column').type));
}

export function scanShare(
  { scan, table, request, filters }: ScanSource,
  wanted: WantedRows,
  pieces: readonly Piece<Split>[],
  range?: KeyRange & { readonly column: string },
): Share {
  const files = [...groupBy(pieces, ({ unit }) => unit.file)].map(([file, own]) => ({
    file,
    rows: range ? undefined : wanted.shareOf(file, own),
  }));
  const key = scan.columns.find(({ id }) => id === range?.column);
  const limits = key && range ? rangePredicates(key.position, range) : [];
  const predicate: TablePredicate = { kind: 'and', operands: [request.predicate, ...limits] };
  const read = table.describeRead({ columns: scan.columns.map(({ position }) => position), predicate, files });
  const input = {
    columns: scan.columns.map(({ id, position }) => ({ name: id, prototype: prototypeOf(table.columns[position]) })),
    read,
    ...remoteFields(table, read, scan.id),
    filter: [...(range ? [rangeSql(range.column, range)] : []), ...filters].join(' AND ') || undefined,
  };
  const slice = input.remote && scan.share.kind !== 'whole' ? sliceOf(pieces) : undefined;
  return { input, slice, ...measure(pieces, (split) => bytesOf(scan, split)) };
}

function sliceOf(pieces: readonly Piece<Split>[]): Slice {
  const { unit, from } = present(pieces[0], 'a piece');
  return { location: unit.file.location, firstRow: unit.firstRow + from, rows: rowsIn(pieces) };
}

function rangePredicates(column: number, { from, to }: KeyRange): TablePredicate[] {
  const limits = [
    ['>=', from],
    ['<', to],
  ] as const;
  return limits.flatMap(([order, value]) => (value === undefined ? [] : [{ kind: 'compare', column, order, value }]));
}

export function partShare(
  source: StageRead,
  { columns: stored, hash }: SealedStage['stage'],
  types: PlanTypes,
  pieces: readonly Piece<Part>[],
  sieve?: Sieve,
): Share {
  const read = source.columns.map(({ id, position }) => ({ id, position, type: present(types.get(id), 'a type') }));
  const select = read.map(({ type, position }) => decodeColumn(type, fileColumn(position)));
  const parts = partReads(pieces);
  const columns = read.map(({ id, type }) => ({ name: id, prototype: type.prototype }));
  const filter = sieve && hash && sieveSql(hash.keys, sieve, hash.nulls === 'shared');
  return {
    input: { columns, read: { kind: 'parts', width: Math.max(1, stored.length), select, parts }, filter },
    ...measure(pieces, ({ length }) => length),
  };
}

export function partReads(pieces: readonly Piece<Part>[]): PartRead[] {
  return pieces.map(({ unit, from, to }) => ({ ...unit, range: to - from < unit.rows ? [from, to] : undefined }));
}

export function measure<Unit extends { rows: number }>(
  pieces: readonly Piece<Unit>[],
  bytes: (unit: Unit) => number,
): Omit<Share, 'input'> {
  return {
    rowsIn: rowsIn(pieces),
    bytesIn: sum(pieces, ({ unit, from, to }) => (bytes(unit) * (to - from)) / Math.max(1, unit.rows)),
  };
}
