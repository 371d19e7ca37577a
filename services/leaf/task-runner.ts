import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { allOrNone } from '../../lib/basics/all-or-none.js';
import { vendorOf } from '../../lib/protocol/grants.js';
import type { TaskOrder } from '../../lib/protocol/messages.js';
import {
  type Extent,
  type ManifestSpec,
  type PartRead,
  partsReadBy,
  type QuerySpec,
  type TaskInput,
  taskSpecSchema,
} from '../../lib/protocol/task-spec.js';
import { PartRows } from '../../lib/protocol/part-rows.js';
import type { ServiceContext } from '../../lib/service/context.js';
import { removeTree } from '../../lib/service/scratch.js';
import { EnginePool } from '../../lib/sql/engine-pool.js';
import type { Engine } from '../../lib/sql/engine.js';
import { quoteName } from '../../lib/sql/quote.js';
import { type FileRead, readFilesSql } from '../../lib/sql/read-files.js';
import { KeptParts } from './kept-parts.js';
import { LeafTables, type TableOptions, type TaskScope } from './leaf-tables.js';
import { checkUnchanged, explainFailure } from './task-errors.js';
import { shortage } from './task-faults.js';
import type { TaskReads } from './task-reads.js';
import { CONCURRENT_DOWNLOADS, TaskShuffle } from './task-shuffle.js';
import { disabledOptimizers, selectNumbers, withQuery, writeParts, type Written } from './task-sql.js';
import type { TaskTally } from './task-tally.js';
import type { Delivery } from './writing/delivery.js';

export interface RunnerOptions extends TableOptions {
  /** For all its slots together. */
  readonly memoryBytes: number;
}

/** The slots that tasks may hold at once. The leader takes a lent slot back by starting a task beside its holder. */
export function mostLoad(slots: number): number {
  return 2 * slots + 1;
}

const FIXED_SETTINGS = {
  // Our own SQL nests deeper than the user's, whose depth the coordinator has checked.
  max_expression_depth: '4000',
  // DuckDB reads a little past what it needs, and must not remember a hole in a mirrored file that is filled later.
  enable_external_file_cache: 'false',
  // Every file is local by now. Reading ahead of the kernel, on further threads, costs a tenth more CPU time.
  async_threads: '0',
  disable_parquet_prefetching: 'true',
};

interface Running extends Pick<TaskScope, 'reads' | 'tally'> {
  readonly run: string;
  readonly slots: number;
  readonly fileOf: (part: PartRead) => FileRead;
}

/** Runs one task: fetches its inputs, has DuckDB write its parts, and uploads them as one object. */
export class TaskRunner {
  readonly tables: LeafTables;
  readonly parts: KeptParts;
  private readonly partRows = new PartRows();
  private readonly engines: EnginePool;

  constructor(
    private readonly context: ServiceContext,
    private readonly options: RunnerOptions,
  ) {
    const size = mostLoad(options.slots);
    this.tables = new LeafTables(context, options, size);
    this.parts = new KeptParts(context.scratch);
    this.engines = new EnginePool({ size, scratch: context.scratch, fixed: FIXED_SETTINGS });
  }

  async run(order: TaskOrder, slots: number, tally: TaskTally, signal: AbortSignal): Promise<Extent[]> {
    signal.throwIfAborted();
    const { stores } = this.options;
    const shuffle = new TaskShuffle(this.options.shuffle, this.partRows, this.parts, order);
    const spec =
      'object' in order.spec
        ? taskSpecSchema.parse(JSON.parse((await shuffle.read(order.spec, signal)).toString()))
        : order.spec;
    const folder = join(this.context.scratch, order.id);
    await mkdir(folder);
    const reads = this.tables.readsIn(folder);
    tally.scanned = reads;
    let delivery: Delivery | undefined;
    try {
      const fileOf = await shuffle.save(partsReadBy(spec), folder, signal);
      const task = { run: order.target.run, reads, tally, fileOf, slots };
      if ('sql' in spec && spec.sink) delivery = await this.deliveryFor(spec.sink);
      const work =
        'sql' in spec
          ? this.produce(spec, task, delivery, signal)
          : 'warm' in spec
            ? this.tables.warm(spec.warm, folder, tally, signal).then(() => [])
            : this.parse(spec, reads, tally, signal);
      const written = await work.catch(async (error: unknown) => {
        signal.throwIfAborted();
        await checkUnchanged(stores.for(), reads.localFiles());
        reads.forgetCorrupt(error);
        throw error;
      });
      await checkUnchanged(stores.for(), reads.localFiles());
      return await shuffle.upload(written, signal, 'sql' in spec && !spec.sink && spec.output !== 'result');
    } catch (error) {
      await delivery?.undo().catch((cause: unknown) => {
        this.context.log.warn({ queryId: order.queryId, err: cause }, 'files of a failed task were left for VACUUM');
      });
      throw error;
    } finally {
      reads.forgetUploads();
      await removeTree(folder);
    }
  }

  close(): void {
    this.parts.end();
    this.tables.close();
    this.engines.close();
  }

  private parse(spec: ManifestSpec, reads: TaskReads, tally: TaskTally, signal: AbortSignal): Promise<Written[]> {
    const limit = pLimit(CONCURRENT_DOWNLOADS);
    const input = this.tables.supplyOf({ ...spec, files: spec.manifests });
    tally.inputs.push(input);
    return allOrNone([...spec.manifests.entries()], signal, ([partition, manifest], stop) =>
      limit(async () => {
        const avro = await reads.read(input, manifest, 'metadata', [0, manifest.size], stop);
        const { parseManifest } = await import('../../lib/tables/iceberg/parse-manifest.js');
        const parsed = await parseManifest(manifest.location, avro, stop);
        const path = reads.scratchPath();
        await writeFile(path, parsed);
        return { path, partition, length: parsed.length, rows: 0 };
      }),
    );
  }

  /** What writes tables is loaded only when one is written. */
  private async deliveryFor(sink: NonNullable<QuerySpec['sink']>): Promise<Delivery> {
    const { Delivery } = await import('./writing/delivery.js');
    const store = this.options.stores.for(sink.grant && vendorOf(this.context.bus, sink.grant));
    return new Delivery(sink, store, this.options.cache);
  }

  private async produce(
    spec: QuerySpec,
    task: Running,
    delivery: Delivery | undefined,
    signal: AbortSignal,
  ): Promise<Written[]> {
    const { folder } = task.reads;
    const { sink, session } = spec;
    if (!sink || !delivery)
      return this.query(spec, task, signal, (engine, sql) => writeParts(engine, spec, sql, join(folder, 'output')));
    const { writeRows } = await import('./writing/write-rows.js');
    const threadMemoryBytes = this.options.memoryBytes / this.options.slots;
    const output = await this.query(spec, task, signal, (engine, sql) =>
      writeRows(sink, sql, session?.parameters, { engine, folder, threadMemoryBytes, signal }),
    );
    return delivery.send(output, folder, signal);
  }

  private async query<T>(
    spec: QuerySpec,
    task: Running,
    signal: AbortSignal,
    consume: (engine: Engine, sql: string) => Promise<T>,
  ): Promise<T> {
    const { reads, slots } = task;
    const memoryBytes = Math.floor((this.options.memoryBytes * slots) / this.options.slots);
    const settings = { threads: `${slots}`, memory_limit: `${memoryBytes}B`, TimeZone: spec.timeZone };
    const probes = pLimit(1);
    const query: TaskScope['query'] = (sql, stop) =>
      probes(() => this.engines.use(spec.access, stop, (engine) => selectNumbers(engine, settings, sql)));
    const ahead = this.tables.ahead.claim(task.run, spec);
    const resume = this.tables.ahead.giveWay();
    try {
      const scope = { ...task, query, ahead: ahead.inputs };
      const inputs = await allOrNone(spec.inputs, signal, async (input, stop) => ({
        ...input,
        sql: await this.inputSql(input, scope, stop),
      }));
      const access = reads.widen(spec.access);
      return await reads.whileLocal(signal, (scans) => {
        resume();
        return this.engines
          .use(access, signal, async (engine) => {
            await engine.configure({
              ...settings,
              ...(spec.isSerial && { threads: '1' }),
              disabled_optimizers: disabledOptimizers(spec, inputs).join(),
            });
            return withQuery(engine, spec, inputs, (sql) => consume(engine, sql));
          })
          .catch(async (error: unknown) => {
            signal.throwIfAborted();
            throw (
              shortage(error, memoryBytes) ??
              (await this.engines.use(access, signal, (engine) => explainFailure(engine, spec, scans, error)))
            );
          });
      });
    } finally {
      resume();
      ahead.end();
    }
  }

  private async inputSql(input: TaskInput, task: Running & TaskScope, signal: AbortSignal): Promise<string> {
    const { columns, read, filter } = input;
    let sql: string;
    if (read.kind === 'parts') {
      const files = read.parts.map(task.fileOf);
      sql = readFilesSql({ columns, groups: [{ width: read.width, constants: [], select: read.select, files }] });
    } else sql = await this.tables.sqlOf({ ...input, read }, task, signal);
    if (columns.some(({ isUnread }) => isUnread)) {
      const list = columns.map(
        ({ name, prototype, isUnread }) => `${isUnread ? `${prototype} AS ` : ''}${quoteName(name)}`,
      );
      sql = `SELECT ${list.join(', ')} FROM (${sql})`;
    }
    return filter ? `FROM (${sql}) WHERE ${filter}` : sql;
  }
}
