import { createReadStream } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { sum } from '../../lib/collections.js';
import {
  type Extent,
  PARTITION_COLUMN,
  type Part,
  type TaskFile,
  type TaskOrder,
} from '../../lib/protocol/messages.js';
import { type TaskSpec, taskSpecSchema } from '../../lib/protocol/messages.js';
import { readPart, savePart } from '../../lib/protocol/shuffle-client.js';
import { removeTree } from '../../lib/service/scratch.js';
import { EnginePool } from '../../lib/sql/engine-pool.js';
import type { Engine } from '../../lib/sql/engine.js';
import { quoteName, quoteText } from '../../lib/sql/quote.js';
import { readFilesSql } from '../../lib/sql/read-files.js';
import { createView, useSchema } from '../../lib/sql/stand-in.js';
import type { LeafOptions } from './leaf.js';
import { checkUnchanged, explainFailure, tableFilesOf } from './task-errors.js';

/** Parts live for seconds, so they are written in the form that is fastest, not smallest. */
const PART_FORMAT =
  'FORMAT parquet, COMPRESSION uncompressed, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 256, RETURN_STATS';

const OUTPUT_OPTIONS: Readonly<Record<TaskSpec['output'], string>> = {
  part: PART_FORMAT,
  partitions: `${PART_FORMAT}, PARTITION_BY (${PARTITION_COLUMN})`,
  // A page is read from one row group.
  result: `${PART_FORMAT}, ROW_GROUP_SIZE 20480`,
};

const CONCURRENT_DOWNLOADS = 8;
const UPLOAD_BUFFER_BYTES = 1024 * 1024;

interface Written {
  readonly path: string;
  readonly partition: number;
  readonly length: number;
  readonly rows: number;
}

/** Runs one task: fetches its inputs, has DuckDB write its parts, and uploads them as one object. */
export class TaskRunner {
  private readonly engines: EnginePool;

  constructor(
    private readonly scratch: string,
    private readonly options: LeafOptions,
  ) {
    // Our own SQL nests deeper than the user's, whose depth the coordinator has checked.
    this.engines = new EnginePool({ size: options.slots, scratch, fixed: { max_expression_depth: '4000' } });
  }

  async run(order: TaskOrder, slots: number, signal: AbortSignal): Promise<Extent[]> {
    signal.throwIfAborted();
    const { shuffle, storage, memoryBytes } = this.options;
    const spec = 'sql' in order.spec ? order.spec : await this.fetchSpec(order.spec, signal);
    const folder = join(this.scratch, order.id);
    await mkdir(folder);
    try {
      const pathOf = await this.fetchParts(spec, folder, signal);
      const written = await this.engines
        .use(spec.access, signal, async (engine) => {
          await engine.configure({
            threads: spec.isSerial ? '1' : `${slots}`,
            memory_limit: `${Math.floor((memoryBytes * slots) / this.options.slots)}B`,
            TimeZone: spec.timeZone,
            disabled_optimizers: disabledOptimizers(spec).join(),
          });
          return execute(engine, spec, pathOf, join(folder, 'output'));
        })
        .catch(async (error: unknown) => {
          signal.throwIfAborted();
          await checkUnchanged(storage, tableFilesOf(spec));
          throw await this.engines.use(spec.access, signal, (engine) => explainFailure(engine, spec, error));
        });
      await checkUnchanged(storage, tableFilesOf(spec));

      if (written.length > 0)
        await shuffle.write(
          order.target,
          sum(written, ({ length }) => length),
          concatenate(written),
          signal,
        );
      let end = 0;
      return written.map(({ partition, length, rows }) => ({
        partition,
        offset: (end += length) - length,
        length,
        rows,
      }));
    } finally {
      await removeTree(folder);
    }
  }

  close(): void {
    this.engines.close();
  }

  private async fetchSpec(part: Part, signal: AbortSignal): Promise<TaskSpec> {
    return taskSpecSchema.parse(JSON.parse((await readPart(this.options.shuffle, part, undefined, signal)).toString()));
  }

  /** Returns the function that gives each file's local path. A part that several inputs read is fetched once. */
  private async fetchParts(spec: TaskSpec, folder: string, signal: AbortSignal): Promise<(file: TaskFile) => string> {
    const pathOf = ({ source }: TaskFile): string =>
      'location' in source ? source.location : join(folder, `${source.object.name}-${source.offset}.parquet`);
    const parts = new Map<string, Part>();
    for (const file of spec.inputs.flatMap(({ groups }) => groups.flatMap(({ files }) => files))) {
      if ('object' in file.source) parts.set(pathOf(file), file.source);
    }
    const limit = pLimit(CONCURRENT_DOWNLOADS);
    // All must settle before the folder can be removed.
    const saved = await Promise.allSettled(
      [...parts].map(([path, part]) => limit(() => savePart(this.options.shuffle, part, path, undefined, signal))),
    );
    for (const outcome of saved) if (outcome.status === 'rejected') throw outcome.reason;
    return pathOf;
  }
}

function disabledOptimizers({ session, inputs }: TaskSpec): string[] {
  const readsPartOfFile = inputs.some(({ groups }) => groups.some(({ files }) => files.some(({ rows }) => rows)));
  return [
    // The planner ordered the joins from whole tables, and a leaf's estimates of its slice are worse.
    ...(session ? [] : ['join_order', 'build_side_probe_side']),
    // It ends in an internal error when the scan has a filter on the row number.
    ...(readsPartOfFile ? ['late_materialization'] : []),
  ];
}

async function execute(
  engine: Engine,
  spec: TaskSpec,
  pathOf: (file: TaskFile) => string,
  output: string,
): Promise<Written[]> {
  const inputs = spec.inputs.map(({ name, schema = 'main', columns, groups, filter }) => {
    const local = groups.map((group) => ({
      ...group,
      files: group.files.map((file) => ({ ...file, path: pathOf(file) })),
    }));
    const sql = readFilesSql({ columns, groups: local });
    return { name, schema, sql: filter ? `FROM (${sql}) WHERE ${filter}` : sql };
  });
  const copy = async (query: string): Promise<Written[]> => {
    const statement = `COPY (${query}) TO ${quoteText(output)} (${OUTPUT_OPTIONS[spec.output]})`;
    const result = await engine.read(statement, spec.session?.parameters);
    const files = Array.from({ length: result.currentRowCount }, (_, row) => {
      const path = String(result.value(0, row));
      const partition = Number(/=(\d+)/.exec(path.slice(output.length))?.[1] ?? 0);
      return { path, partition, rows: Number(result.value(1, row)), length: Number(result.value(2, row)) };
    });
    return files.filter(({ rows }) => rows > 0);
  };
  if (spec.session) {
    const views = inputs.flatMap((input) => createView(input, input.sql));
    return engine.withViews([...views, ...useSchema(spec.session.schema)], () => copy(spec.sql));
  }
  const ctes = inputs.map(({ name, sql }) => `${quoteName(name)} AS NOT MATERIALIZED (${sql})`);
  return copy(ctes.length > 0 ? `WITH ${ctes.join(', ')} ${spec.sql}` : spec.sql);
}

async function* concatenate(files: readonly Written[]): AsyncGenerator<Uint8Array> {
  for (const { path, length } of files) {
    yield* createReadStream(path, { highWaterMark: Math.min(length, UPLOAD_BUFFER_BYTES) }) as AsyncIterable<Buffer>;
  }
}
