import { NunatakError } from '../../lib/errors.js';
import { parseSettings } from '../../lib/protocol/settings.js';
import { checkParameterNames } from '../../lib/sql/parameters.js';
import type { SchemaName } from '../../lib/sql/stand-in.js';
import type { Query, Statement } from '../../lib/sql/statement.js';
import type { Catalog } from '../../lib/tables/catalog.js';
import type { Preparer } from './preparer.js';
import { QueryRunner, type Request } from './query-runner.js';
import { type ResultReader, type StoredResult, storedResult } from './result-reader.js';
import type { Cluster } from './run.js';

export interface Collaborators {
  readonly cluster: Cluster;
  readonly catalog: Catalog;
  readonly preparer: Preparer;
  readonly results: ResultReader;
}

export interface Outcome {
  readonly result: StoredResult;
  readonly settingsChanged?: Readonly<Record<string, string | null>>;
}

type QueryStatement = Pick<Statement & { kind: 'query' }, 'query' | 'explain' | 'mayPivot'>;

/** Carries out one job's statement. */
export class StatementRunner {
  private readonly queries: QueryRunner;

  constructor(
    private readonly services: Collaborators,
    private readonly request: Request,
  ) {
    this.queries = new QueryRunner(services.cluster, services.preparer, request);
  }

  get runIds(): string[] {
    return this.queries.runIds;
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
        return { result: await this.query(statement, { catalog: 'lake', schema }, began) };
      case 'showSchemas':
        return { result: await this.queries.lines('name', await catalog.schemas()) };
      case 'showTables': {
        const shown = statement.schema.length > 0 ? await catalog.findSchema(statement.schema) : schema;
        return { result: await this.queries.lines('name', await catalog.tableNames(shown)) };
      }
    }
  }

  /** Stops its tasks and frees its data, but for the result, which stays for `keepMs`. */
  release(result?: StoredResult, keepMs = 0): void {
    this.queries.release(result, keepMs);
  }

  private async set(changes: Readonly<Record<string, string | null>>): Promise<Outcome> {
    const { catalog, preparer } = this.services;
    const settings = parseSettings(changes);
    await catalog.findSchema([settings.catalog, settings.schema]);
    await preparer.checkTimeZone(settings.time_zone, this.request.signal);
    return { result: storedResult([], [], 'UTC'), settingsChanged: changes };
  }

  private async query(statement: QueryStatement, schema: SchemaName, began: number): Promise<StoredResult> {
    const { settings, parameters, signal } = this.request;
    const query = statement.mayPivot ? await this.closePivots(statement.query, schema) : statement.query;
    const session = { ...schema, timeZone: settings.time_zone, parameters };
    return this.queries.run(await this.services.preparer.prepare(query, session, signal), statement.explain, began);
  }

  private async closePivots(open: Query, schema: SchemaName): Promise<Query> {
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
}
