/**
 * Gives a query's result stage a sink, unknown to the planner. There are three ways for rows to reach files.
 *
 *   one task         it writes them all
 *   a plain append   each task writes its own, and hands on the files that come out small, for a further stage to join
 *   any other        tasks sort rows into buckets, by partition or by data file, and a further stage writes those
 */
import { clamp, sum, unique } from '../../../lib/basics/collections.js';
import { LIMITS } from '../../../lib/limits.js';
import { packWriters, splitWriter, type WriterSizes } from '../../../lib/planner/tasks/pack-writers.js';
import type { Piece } from '../../../lib/planner/tasks/pieces.js';
import { MAX_PARTITIONS, type PlannerSettings } from '../../../lib/planner/policy.js';
import { isPlainAppend, LEFTOVERS, REPORT, SINK_COLUMNS } from '../../../lib/protocol/sink.js';
import type { Grant, Part, QuerySpec } from '../../../lib/protocol/task-spec.js';
import { NO_FILES } from '../../../lib/sql/engine-pool.js';
import { nodesOf } from '../../../lib/sql/plan.js';
import { fileColumn } from '../../../lib/sql/read-files.js';
import type { Vendor } from '../../../lib/storage/vendor.js';
import { targetFileBytes } from '../../../lib/tables/iceberg/writing/written-file-options.js';
import type { Prepared } from '../planning/preparer.js';
import { measure, partReads } from '../planning/task-inputs.js';
import type { Run, StageOrder, Task } from '../running/run.js';
import { SinkRows } from './sink-rows.js';
import type { WriteOrder } from './write-order.js';

export interface WriteContext {
  readonly order: WriteOrder;
  readonly prepared: Pick<Prepared, 'columns' | 'relation'>;
  readonly job: string;
  readonly settings: PlannerSettings;
  /** Of the whole pool. */
  readonly slots: number;
  /** Told of every report, also of those that the statement ends up not using. */
  readonly onReport: (report: Part) => void;
}

const NO_PURPOSE = { inputs: [], steps: [], tables: [] };

type WritingStage = Pick<StageOrder, 'id' | 'purpose'>;
type Tasks = readonly Task[] | AsyncIterable<Task>;
type TaskSink = NonNullable<QuerySpec['sink']>;

/** A file under this share of the target is worth writing a second time, together with others. */
const SMALL_FILE = 1 / 8;
/** About how many times larger rows are in a part than in a table's file. */
const COMPRESSION = 4;
/** Less is not worth a task of its own. */
const LEAST_TASK_BYTES = 4 * 1024 * 1024;
const LEAST_BUCKETS = 8;

/** Its result stage gives the reports of the tasks that wrote files. */
export class WritingRun implements Run {
  private readonly rows: SinkRows;
  private readonly sink: TaskSink;
  private readonly fileBytes: number;

  constructor(
    private readonly run: Run,
    private readonly context: WriteContext,
  ) {
    const { order, prepared, job } = context;
    const { table, inserts, deletes, arranged, tag } = order;
    const { catalog, schema, name } = table.name;
    this.rows = new SinkRows(
      order,
      prepared.columns.map(({ type }) => type),
    );
    const { sortKey } = this.rows;
    const isSorted = prepared.relation ? nodesOf(prepared.relation.plan).some(({ kind }) => kind === 'sort') : true;
    this.fileBytes = targetFileBytes(table.layout.properties);
    this.sink = {
      ...{ table: { catalog, schema, name }, layout: table.layout, job, tag, inserts, deletes },
      arranged: sortKey === undefined ? undefined : { sortKey, rowGroupRows: arranged?.rowGroupRows },
      isOrdered: isSorted && !deletes && !arranged,
      leastFileBytes: 0,
      mostPartitions: LIMITS.writtenPartitions,
      grant: run.grantFor(table.vendor),
    };
  }

  async stage(stage: StageOrder, tasks: Tasks, slots?: number): Promise<Part[]> {
    if (!stage.isResult) return this.run.stage(stage, tasks, slots);
    const isOneTask = 'length' in tasks && tasks.length === 1;
    if (!isOneTask && !isPlainAppend(this.sink)) return this.throughBuckets(stage, tasks, slots);

    const sink = { ...this.sink, leastFileBytes: isOneTask ? 0 : SMALL_FILE * this.fileBytes };
    const direct = (spec: QuerySpec): QuerySpec => ({ ...spec, sql: this.rows.sql(spec.sql), sink });
    // Two halves of a task would each write a part of a group, or of a data file's deletes.
    const parts = await this.write(stage, rewrite(tasks, direct, !sink.deletes && !sink.arranged), slots);
    const reports = parts.filter(({ partition }) => partition === REPORT);
    const leftovers = parts.filter(({ partition }) => partition === LEFTOVERS);
    return leftovers.length > 0 ? [...reports, ...(await this.joinLeftovers(stageAfter(stage), leftovers))] : reports;
  }

  read(part: Part): Promise<Buffer> {
    return this.run.read(part);
  }

  grantFor(vendor: Vendor | undefined): Grant | undefined {
    return this.run.grantFor(vendor);
  }

  private joinLeftovers(stage: WritingStage, parts: readonly Part[]): Promise<Part[]> {
    const names = this.sink.layout.fields.map((_, at) => SINK_COLUMNS.value(at));
    const sizes = { taskBytes: this.fileBytes, sliceBytes: this.fileBytes, maySlice: (): boolean => true };
    const taskOf = this.writerOf(names, `*, true AS ${SINK_COLUMNS.isCounted}`, sizes, () => this.sink);
    return this.write(stage, packWriters(parts, sizes).map(taskOf));
  }

  private async throughBuckets(stage: StageOrder, tasks: Tasks, slots?: number): Promise<Part[]> {
    const { settings, order, slots: poolSlots } = this.context;
    const inputBytes = 'length' in tasks ? sum(tasks, ({ bytesIn }) => bytesIn) : Infinity;
    const wanted = Math.max(2 * poolSlots, order.arranged?.groups ?? 0, Math.ceil((2 * inputBytes) / this.fileBytes));
    const buckets = clamp(wanted, LEAST_BUCKETS, MAX_PARTITIONS);
    const bucketed = (spec: QuerySpec): QuerySpec => ({
      ...spec,
      sql: this.rows.bucketedSql(spec.sql, buckets),
      output: 'partitions',
    });
    const parts = await this.run.stage({ ...stage, isResult: false }, rewrite(tasks, bucketed, true), slots);

    const bytes = sum(parts, ({ length }) => length);
    const sliceBytes = COMPRESSION * this.fileBytes;
    const even = settings.target_task_bytes ?? Math.max(LEAST_TASK_BYTES, bytes / poolSlots);
    const sizes = {
      taskBytes: Math.max(Math.min(even, sliceBytes), bytes / (settings.max_stage_tasks ?? Infinity)),
      sliceBytes,
      maySlice: (bucket: number): boolean => bucket < buckets && !order.arranged,
    };
    // Partitions fall evenly into buckets, so a task with twice its share shows that the statement is over the limit.
    const sinkOf = (own: number): TaskSink => ({
      ...this.sink,
      mostPartitions: Math.ceil(this.sink.mostPartitions * (order.arranged ? 1 : Math.min(1, (2 * own) / buckets))),
    });
    const taskOf = this.writerOf(this.rows.names, '*', sizes, sinkOf);
    return this.write(stageAfter(stage), packWriters(parts, sizes).map(taskOf));
  }

  /** Makes the task that writes some parts, whose columns have these names. `sinkOf` is told how many buckets it has. */
  private writerOf(
    names: readonly string[],
    list: string,
    sizes: WriterSizes,
    sinkOf: (buckets: number) => TaskSink,
  ): (pieces: readonly Piece<Part>[]) => Task {
    const columns = names.map((name) => ({ name, prototype: 'NULL' }));
    const stored = { kind: 'parts', width: names.length, select: names.map((_, at) => fileColumn(at)) } as const;
    const taskOf = (pieces: readonly Piece<Part>[]): Task => ({
      ...measure(pieces, ({ length }) => length),
      spec: {
        sql: `SELECT ${list} FROM input0`,
        inputs: [{ name: 'input0', columns, read: { ...stored, parts: partReads(pieces) } }],
        ...{ timeZone: 'UTC', access: NO_FILES, output: 'result' },
        sink: sinkOf(unique(pieces.map(({ unit }) => unit.partition)).length),
      },
      split: () => splitWriter(pieces, sizes)?.map(taskOf),
    });
    return taskOf;
  }

  /** Each attempt writes files of its own, so one output can never stand in for another. */
  private write(
    { id, purpose: own = NO_PURPOSE }: WritingStage,
    tasks: Tasks,
    slots = this.context.slots,
  ): Promise<Part[]> {
    const onOutput = (parts: readonly Part[]): void =>
      parts.filter(({ partition }) => partition === REPORT).forEach(this.context.onReport);
    const purpose = { ...own, steps: [...own.steps, 'write'] };
    return this.run.stage({ id, purpose, isResult: true, isRepeatable: false, onOutput }, tasks, slots);
  }
}

function stageAfter({ id }: StageOrder): WritingStage {
  return { id: id + 1, purpose: { ...NO_PURPOSE, inputs: [id] } };
}

function rewrite(tasks: Tasks, change: (spec: QuerySpec) => QuerySpec, maySplit: boolean): Tasks {
  const changed = (task: Task): Task => {
    if (!('sql' in task.spec)) throw new Error('A result is made by a task that runs no query');
    return {
      ...task,
      spec: change(task.spec),
      split: maySplit ? (): Task[] | undefined => task.split?.()?.map(changed) : undefined,
    };
  };
  async function* stream(): AsyncGenerator<Task> {
    for await (const task of tasks) yield changed(task);
  }
  return 'length' in tasks ? tasks.map(changed) : stream();
}
