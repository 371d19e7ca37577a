import { sum, unique } from '../../../lib/basics/collections.js';
import { type Assignment, assignTasks, hasWork, type Inputs } from '../../../lib/planner/tasks/assign.js';
import { NOTHING, partsFor, splitsFor } from '../../../lib/planner/tasks/assign.js';
import { factsOf } from '../../../lib/planner/facts.js';
import { isLongPrefix } from '../../../lib/planner/large-pipeline.js';
import type { Piece } from '../../../lib/planner/tasks/pieces.js';
import type { Policy } from '../../../lib/planner/policy.js';
import { splitTask } from '../../../lib/planner/tasks/split-task.js';
import type { Stage } from '../../../lib/planner/stage.js';
import { TaskPacker } from '../../../lib/planner/tasks/task-packer.js';
import { type Part, type Probe, type QuerySpec, type TaskInput } from '../../../lib/protocol/task-spec.js';
import { type Scan, type Source, sourcesOf } from '../../../lib/sql/plan.js';
import { storeResultSql } from '../../../lib/sql/stage-sql.js';
import type { Snapshot, Split } from '../../../lib/tables/table.js';
import type { Prepared } from './preparer.js';
import type { QueryScans } from './query-scans.js';
import { remoteFields } from './remote-reads.js';
import type { Run, Task } from '../running/run.js';
import type { ScanSource } from './scan-source.js';
import { type ReadyStage, stageQuery } from './stage-query.js';
import { partShare, prototypeOf, scanShare, type Share, WantedRows } from './task-inputs.js';

/** Turns the stages of one run into the tasks that leaves are sent. */
export class TaskSpecs {
  private readonly wanted = new Map<Scan, WantedRows>();
  private readonly probes = new Map<ScanSource, Probe | undefined>();

  constructor(
    private readonly prepared: Prepared,
    private readonly scans: QueryScans,
    private readonly run: Pick<Run, 'grantFor'>,
    private readonly inputs: Inputs<Part>,
  ) {}

  /** The tasks of a stage, and what the real sizes of its inputs changed about them. */
  ofStage(stage: ReadyStage): { tasks: Task[]; changes: string[] } {
    const { tasks, changes } = assignTasks(stage, this.inputs);
    return { tasks: tasks.map(this.print(stage)), changes };
  }

  /**
   * The tasks of a stage with streamed scans, as their files are found. Sources that tasks share out lie in different arms of
   * a UNION ALL, or are split alike, so a task can read some of one streamed scan and nothing of the others.
   */
  async *streamed(stage: Stage, policy: Policy): AsyncGenerator<Task, void> {
    const scans = sourcesOf(stage.plan).filter(
      (source): source is Scan => source.kind === 'scan' && factsOf(this.scans, source).isStreamed,
    );
    if (scans.some(({ share }) => share.kind !== 'slice')) throw new Error('A streamed scan is not sliced');
    const taskOf = this.print(stage);
    const held = assignTasks({ ...stage, tasks: Math.min(stage.tasks, policy.slots) }, this.inputs).tasks.filter(
      hasWork,
    );
    yield* held.map(taskOf);

    let isEmpty = held.length === 0;
    for (const scan of scans) {
      const packer = new TaskPacker(scan, factsOf(this.scans, scan), stage, policy);
      for await (const pieces of packTasks(this.scans.sourceOf(scan), packer, this.wantedOf(scan))) {
        isEmpty = false;
        yield taskOf({ ...NOTHING, splits: new Map([[scan, pieces]]) });
      }
    }
    if (isEmpty) yield taskOf(NOTHING);
  }

  /** One task that runs the user's own SQL. Each table is a view of the files and columns that any scan of it needs. */
  wholeQuery(): Task {
    const { query, session, tables, columns, relation } = this.prepared;
    const sql = storeResultSql(
      query.sql,
      columns.map(({ type }) => type),
    );
    const { catalog, schema, parameters } = session;
    return {
      rowsIn: sum(this.scans.scans.values(), ({ rows }) => rows),
      bytesIn: Math.round(this.scans.bytes),
      spec: {
        sql,
        inputs: tables.map((table, index) => this.viewOf(table, index)),
        session: { catalog, schema, parameters } as QuerySpec['session'],
        ...this.environment(),
        isSerial: relation && isLongPrefix(relation.plan, this.scans),
        output: 'result',
      },
    };
  }

  private viewOf(table: Snapshot, index: number): TaskInput {
    const own = this.prepared.scans.filter(({ scan }) => scan.table === index);
    const found = own.flatMap(({ scan }) => factsOf(this.scans, scan).splits);
    const files = [...new Map(found.map(({ file }) => [file.position, { file }]))].sort(([a], [b]) => a - b);
    for (const [, { file }] of files) this.scans.countFile(table, file);
    const wanted = new Set(own.flatMap(({ scan }) => scan.columns.map(({ position }) => position)));
    const { name, ...within } = this.prepared.views[index] ?? table.name;
    const read = table.describeRead({
      columns: [...wanted].sort((a, b) => a - b),
      predicate: { kind: 'or', operands: own.map(({ scan }) => this.scans.sourceOf(scan).request.predicate) },
      files: files.map(([, share]) => share),
    });
    const remote = remoteFields(table, read, own[0]?.scan.id);
    return {
      name,
      within,
      columns: table.columns.flatMap((column, position) => {
        const isUnread = !wanted.has(position);
        if (isUnread && this.prepared.shapes[index]?.columns[position]?.isHidden) return [];
        return [{ name: column.name, prototype: prototypeOf(column), isUnread }];
      }),
      read,
      ...remote,
      probe: remote.remote && this.scans.probeOf(own.map(({ scan }) => scan)),
      grant: this.run.grantFor(table.vendor),
    };
  }

  private print(stage: ReadyStage): (assignment: Assignment<Part>) => Task {
    const { prepared } = this;
    const sources: Source[] = [];
    const sql = stageQuery(stage, this.inputs, prepared.columns, (source) => `input${sources.push(source) - 1}`);
    const grants = sources.map((source) =>
      source.kind === 'scan' ? this.run.grantFor(prepared.tables[source.table]?.vendor) : undefined,
    );
    const common = {
      sql,
      ...this.environment(),
      isSerial: isLongPrefix(stage.plan, this.scans),
      output: stage.isResult ? 'result' : (stage.hash ?? stage.ranges) ? 'partitions' : 'part',
    } as const;
    const copied = new Map(
      sources.map((it) => [it, it.share.kind === 'whole' ? this.shareOf(it, NOTHING) : undefined]),
    );
    const isSharedOut = sources.some(({ share }) => share.kind !== 'whole');
    const taskOf = (assignment: Assignment<Part>): Task => {
      const shares = sources.map((source) => copied.get(source) ?? this.shareOf(source, assignment));
      return {
        rowsIn: sum(shares, ({ rowsIn }) => rowsIn),
        bytesIn: Math.round(sum(shares, ({ bytesIn }) => bytesIn)),
        slices: isSharedOut ? shares.flatMap(({ slice }) => slice ?? []) : undefined,
        spec: {
          ...common,
          inputs: shares.map(({ input }, at) => ({ ...input, name: `input${at}`, grant: grants[at] })),
        },
        split: () => splitTask(assignment, stage, this.inputs)?.map(taskOf),
      };
    };
    return taskOf;
  }

  private environment(): Pick<QuerySpec, 'timeZone' | 'access'> {
    const { session, tables } = this.prepared;
    const all = (key: 'directories' | 'files'): string[] => unique(tables.flatMap(({ access }) => access[key])).sort();
    return { timeZone: session.timeZone, access: { directories: all('directories'), files: all('files') } };
  }

  private shareOf(source: Source, task: Assignment<Part>): Share {
    const { share } = source;
    if (source.kind === 'stageRead') {
      const sealed = this.inputs.sealed(source.stage);
      const sieve = share.kind === 'partition' ? task.sieve : undefined;
      return partShare(source, sealed.stage, this.inputs.types, partsFor(source, task, sealed), sieve);
    }
    const origin = this.scans.sourceOf(source);
    const pieces = splitsFor(source, task, this.inputs);
    for (const { unit } of pieces) this.scans.countFile(origin.table, unit.file);
    const range = share.kind === 'range' ? { ...task.range, column: share.column } : undefined;
    const found = scanShare(origin, this.wantedOf(source), pieces, range);
    return found.input.remote ? { ...found, input: { ...found.input, probe: this.probeOf(source) } } : found;
  }

  private probeOf(scan: Scan): Probe | undefined {
    const source = this.scans.sourceOf(scan);
    if (!this.probes.has(source)) this.probes.set(source, this.scans.probeOf([scan]));
    return this.probes.get(source);
  }

  private wantedOf(scan: Scan): WantedRows {
    const wanted = this.wanted.get(scan) ?? new WantedRows().add(factsOf(this.scans, scan).splits);
    this.wanted.set(scan, wanted);
    return wanted;
  }
}

async function* packTasks(source: ScanSource, packer: TaskPacker, wanted: WantedRows): AsyncGenerator<Piece<Split>[]> {
  for await (const batch of source.batches()) {
    wanted.add(batch);
    yield* packer.add(batch, performance.now());
  }
  yield* packer.flush();
}
