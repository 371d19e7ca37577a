import { NunatakError } from '../../lib/errors.js';
import type { JobStats } from '../../lib/protocol/job.js';
import { type Part, runOfJob } from '../../lib/protocol/messages.js';
import { parseSettings, type Settings } from '../../lib/protocol/settings.js';
import { formatSize } from '../../lib/sizes.js';
import type { ResultColumn } from '../../lib/sql/optimize.js';
import { checkParameterNames, type Parameters } from '../../lib/sql/parameters.js';
import { linesSql, storeResultSql } from '../../lib/sql/stage-sql.js';
import type { Query, Statement } from '../../lib/sql/statement.js';
import type { Catalog } from '../../lib/tables/catalog.js';
import { emptyStats } from './job-records.js';
import type { Preparer } from './preparer.js';
import { explainPlan, fileCountsOf, inputBytesOf, planQuery } from './query-plan.js';
import { type ResultReader, type StoredResult, storedResult } from './result-reader.js';
import { type Cluster, Run } from './run.js';

export interface Collaborators {
  readonly cluster: Cluster;
  readonly catalog: Catalog;
  readonly preparer: Preparer;
  readonly results: ResultReader;
}

export interface Request {
  readonly jobId: string;
  readonly sql: string;
  readonly parameters?: Parameters;
  readonly settings: Settings;
  readonly signal: AbortSignal;
  /** Updated as the statement runs. */
  readonly stats: JobStats;
  readonly onTaskStart: () => void;
}

export interface Outcome {
  readonly result: StoredResult;
  readonly settingsChanged?: Readonly<Record<string, string | null>>;
}

type QueryStatement = Pick<Statement & { kind: 'query' }, 'query' | 'explain' | 'mayPivot'>;

/** Carries out one job's statement. That may take several runs: one for a PIVOT's values, one for EXPLAIN's lines. */
export class StatementRunner {
  private readonly runs: Run[] = [];

  constructor(
    private readonly services: Collaborators,
    private readonly request: Request,
  ) {}

  get runIds(): string[] {
    return this.runs.map(({ id }) => id);
  }

  async run(): Promise<Outcome> {
    const { catalog, preparer } = this.services;
    const { sql, settings, parameters } = this.request;
    const began = performance.now();
    const statement = preparer.statement(sql);
    if (statement.kind === 'set') return this.set(statement.settings);
    const schema = await catalog.findSchema([settings.catalog, settings.schema]);
    switch (statement.kind) {
      case 'query':
        checkParameterNames(parameters, statement.parameterNames);
        return { result: await this.query(statement, schema, began) };
      case 'showSchemas':
        return { result: await this.lines('name', await catalog.schemas()) };
      case 'showTables': {
        const shown = statement.schema.length > 0 ? await catalog.findSchema(statement.schema) : schema;
        return { result: await this.lines('name', await catalog.tableNames(shown)) };
      }
    }
  }

  /** Stops its tasks and frees its data, but for the result, which stays for `keepMs`. */
  release(result?: StoredResult, keepMs = 0): void {
    for (const run of this.runs.splice(0))
      run.end(
        result?.parts.filter(({ object }) => object.run === run.id),
        keepMs,
      );
  }

  private async set(changes: Readonly<Record<string, string | null>>): Promise<Outcome> {
    const { catalog, preparer } = this.services;
    const settings = parseSettings(changes);
    await catalog.findSchema([settings.catalog, settings.schema]);
    await preparer.checkTimeZone(settings.time_zone, this.request.signal);
    return { result: storedResult([], [], 'UTC'), settingsChanged: changes };
  }

  private async query(statement: QueryStatement, schema: string, began: number): Promise<StoredResult> {
    const { preparer, cluster } = this.services;
    const { settings, parameters, signal, stats } = this.request;
    const query = statement.mayPivot ? await this.closePivots(statement.query, schema) : statement.query;
    const prepared = await preparer.prepare(query, { schema, timeZone: settings.time_zone, parameters }, signal);
    const plan = await planQuery(prepared, settings, await cluster.nodes.capacity(signal), preparer, signal);
    Object.assign(stats, fileCountsOf(prepared), {
      fallback: plan.fallback ?? null,
      planningMs: Math.round(performance.now() - began),
    });
    if (statement.explain === 'plan') return this.lines('plan', explainPlan(plan, prepared));

    const [bytes, limit = Infinity] = [inputBytesOf(prepared), settings.max_bytes_scanned];
    if (bytes > limit) {
      throw new NunatakError(
        'LIMIT_EXCEEDED',
        `The query would scan ${formatSize(bytes)}, and max_bytes_scanned is ${formatSize(limit)}`,
      );
    }
    const parts = await plan.execute(this.newRun(stats));
    if (statement.explain) return this.lines('plan', explainPlan(plan, prepared, stats));
    return storedResult(prepared.columns, parts, settings.time_zone);
  }

  private async closePivots(open: Query, schema: string): Promise<Query> {
    const { preparer, results } = this.services;
    const { signal, parameters } = this.request;
    let query = open;
    for (let pivot; (pivot = await preparer.openPivot(query, signal));) {
      if (parameters)
        throw new NunatakError(
          'UNSUPPORTED',
          'In a query with parameters, a PIVOT needs its values listed: ON column IN (...)',
        );
      const generated = { sql: pivot.valuesQuery, origin: { text: '', indexOf: () => undefined } };
      const found = await this.query({ query: generated, mayPivot: false }, schema, performance.now());
      const values: string[] = [];
      for (let offset = 0; offset < found.totalRows; offset = values.length) {
        values.push(...(await results.rows(found, offset, signal)).map(([value]) => value as string));
      }
      query = pivot.close(values);
    }
    return query;
  }

  /** Text from the coordinator becomes a result like any other, so that it can be paged and downloaded. */
  private async lines(name: string, lines: readonly string[]): Promise<StoredResult> {
    const column: ResultColumn = await this.services.preparer.textColumn(name, this.request.signal);
    const sql = storeResultSql(linesSql(lines), [column.type]);
    const spec = {
      sql,
      inputs: [],
      timeZone: 'UTC',
      access: { directories: [], files: [] },
      output: 'result' as const,
    };
    const parts: Part[] = await this.newRun(emptyStats()).stage(
      1,
      [{ spec, rowsIn: 0, bytesIn: 0, bytesScanned: 0 }],
      true,
    );
    return storedResult([column], parts, 'UTC');
  }

  private newRun(stats: JobStats): Run {
    const { jobId, settings, signal, onTaskStart } = this.request;
    signal.throwIfAborted();
    const options = { isBatch: settings.priority === 'batch', signal, stats, onTaskStart };
    const run = new Run(runOfJob(jobId, this.runs.length), this.services.cluster, options);
    this.runs.push(run);
    return run;
  }
}
