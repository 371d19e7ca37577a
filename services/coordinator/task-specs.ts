/** Turns stages into the tasks that leaves are sent. */
import { groupBy, present, runsOf, sum, unique } from '../../lib/collections.js';
import { assignParts, assignScan, entire, type Piece } from '../../lib/planner/assign.js';
import { bytesOf, factsOf } from '../../lib/planner/facts.js';
import { isLongPrefix } from '../../lib/planner/large-pipeline.js';
import type { HashOutput, Stage } from '../../lib/planner/stage.js';
import { PARTITION_COLUMN, type Part, type TaskInput, type TaskSpec } from '../../lib/protocol/messages.js';
import { asType, type PlanTypes } from '../../lib/sql/column-type.js';
import { decodeColumn } from '../../lib/sql/exchange-encoding.js';
import { typedNull } from '../../lib/sql/expression.js';
import type { Scan, Source, StageRead } from '../../lib/sql/plan.js';
import { printExpression } from '../../lib/sql/print-expression.js';
import { printPlan } from '../../lib/sql/print-plan.js';
import { fileColumn } from '../../lib/sql/read-files.js';
import { partitionSql, rangeSql, storedList, storeResultSql } from '../../lib/sql/stage-sql.js';
import type { RowGroup, Snapshot } from '../../lib/tables/table.js';
import type { Prepared } from './preparer.js';

export interface Task {
  readonly spec: TaskSpec;
  readonly rowsIn: number;
  readonly bytesIn: number;
  /** The part of `bytesIn` that comes from tables. */
  readonly bytesScanned: number;
}

export interface SealedStage {
  /** In the order of their tasks. */
  readonly parts: readonly Part[];
  readonly width: number;
  readonly hash?: HashOutput;
}

type Share = Omit<Task, 'spec'> & { readonly input: Omit<TaskInput, 'name'> };

export function stageTasks(
  stage: Stage,
  prepared: Prepared,
  types: PlanTypes,
  sealed: ReadonlyMap<number, SealedStage>,
): Task[] {
  const stored = storedList(
    stage.columns.map((id, position) => {
      // The exported plan may give a column a type that differs from the query's own, as a wider decimal does.
      const result = stage.isResult ? prepared.columns[position]?.type : undefined;
      return result
        ? { value: asType(id, result), type: result }
        : { value: id, type: present(types.get(id), 'a type') };
    }),
  );
  const { hash } = stage;
  const partition = hash
    ? [`${partitionSql(hash.keys, hash.partitions, hash.sharesNulls)} AS ${PARTITION_COLUMN}`]
    : [];
  const sources: Source[] = [];
  const sql = printPlan(stage.plan, types, [...stored, ...partition], (source) => inputName(sources.push(source) - 1));

  const shares = sources.map((source) =>
    source.kind === 'scan'
      ? scanShares(source, stage, prepared)
      : partShares(source, stage.tasks, present(sealed.get(source.stage), 'a sealed stage'), types),
  );
  const common = {
    sql,
    ...environmentOf(prepared),
    isSerial: isLongPrefix(stage.plan, prepared.facts),
    output: stage.isResult ? 'result' : hash ? 'partitions' : 'part',
  } as const;
  return Array.from({ length: stage.tasks }, (_, task) => {
    const own = shares.map((all) => present(all[task], 'a share'));
    return {
      ...totals(own),
      spec: { ...common, inputs: own.map(({ input }, index) => ({ ...input, name: inputName(index) })) },
    };
  });
}

/** One task that runs the user's own SQL. Each table is a view of the files that any scan of it needs. */
export function wholeQueryTask(prepared: Prepared): Task {
  const { query, session, tables, columns, relation, scans, facts } = prepared;
  const inputs = tables.map((table, index) => {
    const rowGroups = scans.filter((scan) => scan.table === index).flatMap((scan) => factsOf(facts, scan).rowGroups);
    const files = unique(rowGroups.map(({ file }) => file)).sort((a, b) => a.position - b.position);
    const all = table.columns.map(({ name }, position) => ({ name, position }));
    return {
      ...table.name,
      ...tableInput(
        table,
        all,
        files.map((file) => ({ file })),
      ),
    };
  });
  const sizes = scans.map((scan) => factsOf(facts, scan));
  const bytes = sum(sizes, (size) => size.bytes);
  const sql = storeResultSql(
    query.sql,
    columns.map(({ type }) => type),
  );
  const { schema, parameters } = session;
  return {
    rowsIn: sum(sizes, ({ rows }) => rows),
    bytesIn: bytes,
    bytesScanned: bytes,
    spec: {
      sql,
      inputs,
      session: { schema, parameters } as TaskSpec['session'],
      ...environmentOf(prepared),
      isSerial: relation && isLongPrefix(relation.plan, facts),
      output: 'result',
    },
  };
}

function inputName(index: number): string {
  return `input${index}`;
}

function environmentOf({ session, tables }: Prepared): Pick<TaskSpec, 'timeZone' | 'access'> {
  const all = (key: 'directories' | 'files'): string[] => unique(tables.flatMap(({ access }) => access[key])).sort();
  return { timeZone: session.timeZone, access: { directories: all('directories'), files: all('files') } };
}

function totals(shares: readonly Share[]): Omit<Task, 'spec'> {
  const total = (key: 'rowsIn' | 'bytesIn' | 'bytesScanned'): number => Math.round(sum(shares, (share) => share[key]));
  return { rowsIn: total('rowsIn'), bytesIn: total('bytesIn'), bytesScanned: total('bytesScanned') };
}

function measure<Unit extends { rows: number }>(
  pieces: readonly Piece<Unit>[],
  bytes: (unit: Unit) => number,
): { rowsIn: number; bytesIn: number } {
  return {
    rowsIn: sum(pieces, ({ from, to }) => to - from),
    bytesIn: sum(pieces, ({ unit, from, to }) => (bytes(unit) * (to - from)) / unit.rows),
  };
}

function scanShares(scan: Scan, stage: Stage, { tables, facts }: Prepared): Share[] {
  const table = present(tables[scan.table], 'a table');
  const columns = scan.columns.map(({ id, position }) => ({ name: id, position }));
  const wanted = groupBy(factsOf(facts, scan).rowGroups, ({ file }) => file);
  const rowsOf = (pieces: readonly Piece<RowGroup>[]): [number, number] => {
    const [first, last] = [present(pieces[0], 'a piece'), present(pieces.at(-1), 'a piece')];
    return [first.unit.firstRow + first.from, last.unit.firstRow + last.to];
  };
  return assignScan(scan, stage, facts).map(({ pieces, range }) => {
    // Row numbers only divide a file between tasks. The row groups that a filter rules out, DuckDB skips by itself.
    const files = [...groupBy(pieces, ({ unit }) => unit.file)].map(([file, own]) => {
      const isAll = range !== undefined || rowsOf(own).join() === rowsOf((wanted.get(file) ?? []).map(entire)).join();
      return { file, rows: isAll ? undefined : rowsOf(own) };
    });
    const filter = range && scan.share.kind === 'range' ? rangeSql(scan.share.column, range) : undefined;
    const size = measure(pieces, (rowGroup) => bytesOf(scan, rowGroup));
    return { ...size, bytesScanned: size.bytesIn, input: { ...tableInput(table, columns, files), filter } };
  });
}

function tableInput(
  table: Snapshot,
  columns: readonly { name: string; position: number }[],
  files: readonly { file: RowGroup['file']; rows?: [number, number] }[],
): Pick<TaskInput, 'columns' | 'groups'> {
  // Runs keep the table's order. Where layouts alternate from file to file, that would make too long a statement.
  const runs = runsOf(files, (a, b) => a.file.layout === b.file.layout);
  const groups = runs.length <= 32 ? runs : [...groupBy(files, ({ file }) => file.layout).values()];
  return {
    columns: columns.map(({ name, position }) => {
      return { name, prototype: printExpression(typedNull(present(table.columns[position], 'a column').type)) };
    }),
    groups: groups.map((group) => {
      const { width, constants, select } = present(group[0], 'a file').file.layout;
      return {
        width,
        constants,
        select: columns.map(({ position }) => present(select[position], 'a column')),
        files: group.map(({ file: { location, version, values }, rows }) => ({
          source: { location, version },
          rows,
          values,
        })),
      };
    }),
  };
}

function partShares(source: StageRead, tasks: number, { parts, width, hash }: SealedStage, types: PlanTypes): Share[] {
  const read = source.columns.map(({ id, position }) => ({ id, position, type: present(types.get(id), 'a type') }));
  const columns = read.map(({ id, type }) => ({ name: id, prototype: type.prototype }));
  const select = read.map(({ type, position }) => decodeColumn(type, fileColumn(position)));
  return assignParts(source, tasks, parts, hash).map((pieces) => {
    const files = pieces.map(({ unit, from, to }) => ({
      source: unit,
      rows: to - from < unit.rows ? ([from, to] as const) : undefined,
    }));
    const input = { columns, groups: [{ width, constants: [], select, files }] };
    return { ...measure(pieces, ({ length }) => length), bytesScanned: 0, input };
  });
}
