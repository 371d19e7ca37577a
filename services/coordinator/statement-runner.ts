import { may } from '../../lib/access/rights.js';
import type { CachedTable } from '../../lib/cache/blocks.js';
import { NunatakError } from '../../lib/errors.js';
import { parseSettings } from '../../lib/protocol/settings.js';
import type { Session } from '../../lib/sql/lifting/optimize.js';
import { checkParameterNames, type Parameters } from '../../lib/sql/parameters.js';
import { foldName } from '../../lib/sql/quote.js';
import type { SchemaName } from '../../lib/sql/lifting/stand-in.js';
import { generatedQuery, type Query, type Statement } from '../../lib/sql/parsing/statement.js';
import type { Composer } from '../../lib/sql/writing/composer.js';
import type { Guesses } from '../../lib/storage/recall.js';
import { CatalogSet } from '../../lib/tables/catalogs/catalog-set.js';
import type { Catalog } from '../../lib/tables/catalogs/catalog.js';
import { DEFAULT_SCHEMA } from '../../lib/tables/catalogs/names.js';
import type { FileTables } from '../../lib/tables/files/file-table.js';
import { cacheSelect } from './caching/cache-select.js';
import type { LoadOrder } from './loading/load-order.js';
import type { Prepared, Preparer } from './planning/preparer.js';
import { QueryRunner, type Request } from './running/query-runner.js';
import { type ResultReader, type StoredResult, storedResult } from './results/result-reader.js';
import type { Cluster } from './running/run.js';
import type { Schedules } from './schedules/schedules.js';
import { chooseReservation, namedPool } from './scheduling/routing.js';
import type { ResultCache } from './shortcuts/result-cache.js';
import { runWithShortcuts } from './shortcuts/shortcuts.js';
import type { BackgroundCollector } from './statistics/background-collector.js';
import type { TableStatistics } from './statistics/table-statistics.js';
import type { JobControl } from './jobs/job-control.js';
import { systemTables } from './system/system-tables.js';
import type { WriteTools } from './writing/statements/write-tools.js';

export interface Collaborators {
  readonly cluster: Cluster;
  readonly catalogs: readonly Catalog[];
  readonly files: FileTables;
  readonly preparer: Preparer;
  readonly results: ResultReader;
  readonly jobs: JobControl;
  readonly schedules: Schedules;
  readonly statistics: TableStatistics;
  readonly collector: BackgroundCollector;
  readonly resultCache: ResultCache;
}

/** What any part of one statement's work is given. */
export interface StatementTools {
  readonly services: Collaborators;
  readonly request: Request;
  readonly queries: QueryRunner;
  /** Sees one commit of each table, both to read and to write. */
  readonly catalogs: CatalogSet;
}

export type JobRequest = Request & Pick<WriteTools, 'decisively'> & { readonly load?: LoadOrder };

export interface Outcome {
  readonly result: StoredResult;
  readonly rowsAffected?: number | null;
  readonly settingsChanged?: Readonly<Record<string, string | null>>;
}

type QueryStatement = Pick<Statement & { kind: 'query' }, 'query' | 'explain' | 'mayPivot'>;

/** Carries out one job's statement. */
export class StatementRunner {
  private readonly queries: QueryRunner;
  private readonly catalogs: CatalogSet;

  constructor(
    private readonly services: Collaborators,
    private readonly request: JobRequest,
    private readonly guesses: Guesses,
  ) {
    this.catalogs = this.newCatalogs();
    this.queries = new QueryRunner(services.cluster, services.preparer, request);
  }

  get runIds(): string[] {
    return this.queries.runIds;
  }

  get runsBegun(): number {
    return this.queries.runsBegun;
  }

  async run(): Promise<Outcome> {
    const { sql, settings, parameters, load } = this.request;
    const began = performance.now();
    if (load) {
      const { runLoad } = await import('./loading/run-load.js');
      const schema = await this.catalogs.current(settings);
      return runLoad(load, (composer) => this.writeTools(composer, schema, began));
    }
    const statement = this.services.preparer.statement(sql);
    switch (statement.kind) {
      case 'set':
        return this.set(statement.settings);
      case 'use':
        return changed({ ...(await this.catalogs.resolveSchema(statement.path, settings.catalog)) });
      case 'cancel': {
        const id = typeof statement.id === 'string' ? statement.id : onlyText(statement.id.parameter, parameters);
        await this.services.jobs.cancel(this.request.principal, id);
        return { result: storedResult([], [], 'UTC') };
      }
      case 'query':
        checkParameterNames(parameters, statement.parameterNames);
        return { result: await this.query(statement, await this.catalogs.current(settings), began) };
      case 'write': {
        const { runWrite } = await import('./writing/statements/run-write.js');
        return runWrite(statement, this.request, async (composer) =>
          this.writeTools(composer, await this.catalogs.current(settings), began),
        );
      }
      case 'cache': {
        checkParameterNames(parameters, statement.parameterNames);
        const prepared = await this.prepare(statement.query, await this.catalogs.current(settings));
        const tools = { ...this.services, request: this.request, queries: this.queries };
        return { result: await cacheSelect(statement, prepared, tools, began) };
      }
      case 'dropCacheSchedule':
        await this.services.schedules.drop(this.request.principal, 'cache', statement.id);
        return { result: storedResult([], [], 'UTC') };
      case 'showCatalogs':
        return { result: await this.queries.lines('database_name', this.catalogs.names.toSorted()) };
      case 'showSchemas': {
        const catalog = this.catalogs.requireCatalog(statement.path.join('.') || settings.catalog);
        return { result: await this.queries.lines('name', (await this.catalogs.reader(catalog).schemas()).toSorted()) };
      }
      case 'showTables':
        return { result: await this.queries.lines('name', await this.shownTables(statement.path)) };
    }
  }

  /** Stops its tasks and frees its data, but for the result, which stays for `keepMs`. */
  release(result?: StoredResult, keepMs = 0): void {
    this.queries.release(result, keepMs);
  }

  private newCatalogs(): CatalogSet {
    const { services, request, guesses } = this;
    const { principal, signal } = request;
    const system = systemTables(services, {
      principal,
      signal,
      mayRead: (table) => this.mayRead(table),
      tools: () => ({ services, request, queries: this.queries, catalogs: this.catalogs }),
    });
    return new CatalogSet(services.catalogs, principal, system, signal, guesses);
  }

  private writeTools(composer: Composer, schema: SchemaName, began: number, catalogs = this.catalogs): WriteTools {
    const { services, request, queries } = this;
    const { preparer } = services;
    const { signal } = request;
    const session = (parameters?: Parameters): Session => ({ ...this.sessionIn(schema), parameters });
    return {
      ...{ services, request, queries, catalogs, schema, composer, began },
      writer: { id: request.jobId, signal },
      prepare: ({ query, parameters }) => preparer.prepare(query, session(parameters), catalogs, signal),
      describe: ({ query, parameters }) => preparer.describe(query, session(parameters), catalogs, signal),
      closePivots: async (bound) =>
        /PIVOT/i.test(bound.query.sql) ? { ...bound, query: await this.closePivots(bound.query, schema) } : bound,
      afresh: () => this.writeTools(composer, schema, began, this.newCatalogs()),
      decisively: (step) => request.decisively(step),
    };
  }

  /** The table need not exist any more, nor its catalog. */
  private async mayRead({ catalog, schema, name }: CachedTable): Promise<boolean> {
    if (may(this.request.principal, 'read', [catalog, schema, name])) return true;
    return this.catalogs.names.includes(catalog) && this.catalogs.mayRead({ catalog, schema }, name);
  }

  private async set(changes: Readonly<Record<string, string | null>>): Promise<Outcome> {
    const settings = parseSettings(changes);
    this.catalogs.requireCatalog(settings.catalog);
    const { nodes, scheduler } = this.services.cluster;
    if (settings.pool !== undefined) namedPool(settings.pool, scheduler.sharing, nodes.poolNames);
    chooseReservation(settings.reservation, this.request.principal, scheduler.sharing);
    if (changes.schema) {
      const catalog = this.catalogs.requireCatalog(this.request.settings.catalog);
      await this.catalogs.requireSchema(await this.catalogs.current({ catalog, schema: settings.schema }));
    }
    await this.services.preparer.checkTimeZone(settings.time_zone, this.request.signal);
    return changed(changes);
  }

  /** A catalog that lacks the default schema shows the tables of all its schemas, each after its schema's name. */
  private async shownTables(path: readonly string[]): Promise<string[]> {
    const { catalogs, request } = this;
    const place = await (path.length > 0
      ? catalogs.resolveSchema(path, request.settings.catalog)
      : catalogs.current(request.settings));
    const { catalog } = place;
    if (place.schema !== DEFAULT_SCHEMA || (await catalogs.findSchema(catalog, place.schema))) {
      return catalogs.tableNames(await catalogs.requireSchema(place));
    }
    const schemas = (await catalogs.reader(catalog).schemas()).toSorted();
    const lists = await Promise.all(schemas.map((schema) => catalogs.tableNames({ catalog, schema })));
    return lists.flatMap((names, index) => names.map((name) => `${schemas[index]}.${name}`));
  }

  private async query(statement: QueryStatement, schema: SchemaName, began: number): Promise<StoredResult> {
    const { explain, mayPivot } = statement;
    const prepared = await this.prepare(
      mayPivot ? await this.closePivots(statement.query, schema) : statement.query,
      schema,
    );
    if (explain === undefined || explain === 'analyze') this.request.onUsage(prepared.usage);
    const { services, request, queries, catalogs } = this;
    return runWithShortcuts(prepared, explain, { services, request, queries, catalogs, began });
  }

  private async prepare(query: Query, schema: SchemaName): Promise<Prepared> {
    const { preparer, collector } = this.services;
    const { signal } = this.request;
    const bound = await preparer.bind(query, this.sessionIn(schema), this.catalogs, signal);
    collector.giveWay(bound.tables);
    return preparer.prepareBound(bound, signal, query);
  }

  private sessionIn(schema: SchemaName): Session {
    return { ...schema, timeZone: this.request.settings.time_zone, parameters: this.request.parameters };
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
      const began = performance.now();
      const found = await this.queries.run(
        await this.prepare(generatedQuery(pivot.valuesQuery), schema),
        undefined,
        began,
      );
      query = pivot.close((await results.allRows(found, signal)).map(([value]) => value as string));
    }
    return query;
  }
}

/** The value of a statement's one parameter, which is known by its name or by its position from 1. */
function onlyText(name: string, parameters: Parameters = []): string {
  const [[key, value] = [], other] = Object.entries<unknown>(parameters as Record<string, unknown>);
  const isNamed = Array.isArray(parameters) ? name === '1' : foldName(key ?? '') === foldName(name);
  if (isNamed && !other && typeof value === 'string') return value;
  throw new NunatakError('INVALID_QUERY', `Give the query's id as a string in the parameter $${name}, and no other`);
}

function changed(settings: Readonly<Record<string, string | null>>): Outcome {
  return { result: storedResult([], [], 'UTC'), settingsChanged: settings };
}
