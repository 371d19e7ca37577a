import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';
import { abortable } from '../../../../lib/basics/abortable.js';
import { type RelationFilter, relationFilters } from '../../../../lib/sql/parsing/catalog-filters.js';
import { EnginePool, NO_FILES } from '../../../../lib/sql/engine-pool.js';
import type { Engine } from '../../../../lib/sql/engine.js';
import { inspect } from '../../../../lib/sql/parsing/inspect.js';
import type { Parameter } from '../../../../lib/sql/parameters.js';
import { fileColumn } from '../../../../lib/sql/read-files.js';
import { generatedQuery } from '../../../../lib/sql/parsing/statement.js';
import { literalOf, textCasts } from '../../../../lib/sql/parsing/text-casts.js';
import { tryTimeZone, userError } from '../../../../lib/sql/errors/user-errors.js';
import { PgError } from '../errors.js';
import { PG_LIMITS } from '../limits.js';
import { rowsIn } from '../session/backend.js';
import { Rows } from '../session/rows.js';
import { StatementText } from '../session/statement-text.js';
import { untyped } from '../values/arguments.js';
import { columnOf } from '../values/column-types.js';
import { type Asker, type BaseTable, Contents, tableSql } from './contents.js';
import { type Definitions, definitionsFor, isCatalogTable } from './definitions.js';
import { PREFIX } from './functions.js';
import { INFORMATION_SCHEMA, type SettingChange, translate, type Translated } from './translate.js';

export interface CatalogAnswer {
  readonly rows: Rows;
  readonly changes: readonly SettingChange[];
}

const ENGINES = 4;
/** These would draw conclusions from tables that are empty for the while. */
const MISLED = 'statistics_propagation';

/**
 * Answers queries of `pg_catalog` and `information_schema` on the coordinator, in engines that can open no table. They take
 * no slot and wait in no queue, so a tool can connect and browse while the cluster is full or has no leaf.
 */
export class CatalogQueries {
  private readonly engines: EnginePool;
  /** For what takes no time, so that signing in waits for nobody's query. */
  private readonly quickEngines: EnginePool;
  /** By user, so that one cannot take all the engines. */
  private readonly turns = new LRUCache<string, LimitFunction>({ max: PG_LIMITS.connections });

  constructor(scratch: string) {
    this.engines = new EnginePool({
      size: ENGINES,
      scratch,
      fixed: { memory_limit: '512MiB', max_temp_directory_size: '1GiB', integer_division: 'true' },
    });
    this.quickEngines = new EnginePool({ size: 2, scratch });
  }

  /** Undefined for a query that is not the catalog's, and needs a job. */
  answer(sql: string, asker: Asker, isDescribing: boolean): Promise<CatalogAnswer | undefined> {
    return this.ask(sql, asker, async (query, definitions, timed) => {
      const changes = isDescribing ? [] : query.changes();
      const tables = isDescribing ? new Map<BaseTable, string>() : await this.fill(query, definitions, timed);
      const rows = await this.within(definitions, tables, timed, (engine) => read(engine, query, isDescribing, timed));
      return { rows, changes };
    });
  }

  /** As `EXPLAIN CASTS`. */
  casts(sql: string, parameters: readonly Parameter[], asker: Asker): Promise<string[][] | undefined> {
    const given = parameters.map(untyped);
    return this.ask(new StatementText(sql).render(given, literalOf), asker, async (query, definitions, timed) => {
      const casts = await this.within(definitions, new Map(), timed, (engine) => textCasts(engine, query.sql));
      return casts.map(({ text, type }) => [text, type]);
    });
  }

  checkTimeZone(timeZone: string, signal: AbortSignal): Promise<void> {
    return this.use(signal, (engine) => tryTimeZone(engine, timeZone));
  }

  close(): void {
    this.engines.close();
    this.quickEngines.close();
  }

  private async ask<T>(
    sql: string,
    asker: Asker,
    work: (query: Translated, definitions: Definitions, timed: Asker) => Promise<T>,
  ): Promise<T | undefined> {
    if (!/^[\s(]*(SELECT|WITH|VALUES|TABLE|FROM)\b/i.test(sql)) return undefined;
    const query = translate(sql);
    if (!query.asksCatalog || !(await this.readsOnlyCatalog(query, asker.signal))) return undefined;
    const ms = Math.min(asker.settings.timeout_ms ?? Infinity, PG_LIMITS.catalogMs);
    const late = new AbortController();
    const timer = setTimeout(
      () => late.abort(new PgError('cancelled', `The query of the catalog ran past ${ms} ms`)),
      ms,
    );
    const timed = { ...asker, signal: AbortSignal.any([asker.signal, late.signal]) };
    return work(query, definitionsFor(query.words, timed), timed).finally(() => clearTimeout(timer));
  }

  private async readsOnlyCatalog({ sql }: Translated, signal: AbortSignal): Promise<boolean> {
    const { tables, makesLargeConstant } = await this.use(signal, (engine) => inspect(engine, generatedQuery(sql)));
    const paths = tables.map(({ path }) => path);
    const other = paths.find((path) => !isCatalogTable(path));
    if (!other && makesLargeConstant)
      throw new PgError('limit', 'A query of the catalog cannot make so large a constant');
    // A job has an `information_schema` too.
    if (!other || !paths.some((path) => isCatalogTable(path) && path[0] !== INFORMATION_SCHEMA)) return !other;
    if (other[0]?.startsWith('pg_')) throw new PgError('noTable', `The catalog has no table ${other.at(-1)}`);
    throw new PgError('unsupported', `A query cannot read both pg_catalog and the table ${other.join('.')}`);
  }

  /** SQL for each base table. Only the tables whose columns the query can depend on are opened. */
  private async fill(query: Translated, definitions: Definitions, asker: Asker): Promise<Map<BaseTable, string>> {
    const { baseTables } = definitions;
    const isUsed = async (): Promise<boolean> => {
      const plan = await this.within(definitions, new Map(), asker, (engine) =>
        engine.text(`EXPLAIN (FORMAT json) ${query.sql}`),
      );
      return /[."]_columns\\?"/.test(plan);
    };
    let filters: readonly RelationFilter[] | undefined = [];
    if (baseTables.includes('_columns')) {
      filters = await this.use(asker.signal, (engine) => relationFilters(engine, query.sql));
      // Most that have no filter join a table that is always empty.
      if (!filters && !(await isUsed())) filters = [];
    }
    const [contents, tables] = [new Contents(asker), new Map<BaseTable, string>()];
    for (const table of baseTables) tables.set(table, tableSql(table, await contents.rowsOf(table, filters)));
    return tables;
  }

  /** The base tables that `tables` lacks are empty. */
  private within<T>(
    { baseTables, statements }: Definitions,
    tables: ReadonlyMap<BaseTable, string>,
    { signal, settings, principal }: Asker,
    work: (engine: Engine) => Promise<T>,
  ): Promise<T> {
    const creates = baseTables.map((table) => `CREATE TABLE ${table} AS ${tables.get(table) ?? tableSql(table, [])}`);
    const turn = this.turns.get(principal.user) ?? pLimit(ENGINES / 2);
    this.turns.set(principal.user, turn);
    const run = async (engine: Engine): Promise<T> => {
      await engine.configure({ TimeZone: settings.time_zone, disabled_optimizers: MISLED });
      return engine.between(['BEGIN', ...creates, ...statements], ['ROLLBACK'], () => work(engine));
    };
    return abortable(
      turn(() => this.use(signal, run, this.engines)),
      signal,
    );
  }

  private use<T>(signal: AbortSignal, work: (engine: Engine) => Promise<T>, pool = this.quickEngines): Promise<T> {
    return pool.use(NO_FILES, signal, work).catch((error: unknown) => {
      const raised = /^((Table|Type|Schema) ".*" does not exist|There is no setting .*)$/s.exec(
        (error as Error).message,
      );
      if (raised)
        throw new PgError(
          raised[2] === 'Table' ? 'noTable' : raised[2] === 'Schema' ? 'noSchema' : 'noObject',
          raised[0],
        );
      throw userError(error);
    });
  }
}

async function read(
  engine: Engine,
  { sql, words }: Translated,
  isDescribing: boolean,
  { settings }: Asker,
): Promise<Rows> {
  const described = (await engine.read(`DESCRIBE ${sql}`)).getRows() as [string, string][];
  const columns = described.map(([name, type]) => columnOf(words.has(name) ? name : nameOf(name), type, true));
  if (isDescribing) return Rows.of(columns, []);
  const list = columns.map(({ select }, at) => `${select(fileColumn(at), settings.time_zone)} AS c${at}`);
  const from = `(${sql}) t(${columns.map((_, at) => fileColumn(at)).join(', ')})`;
  await engine.read(`CREATE TABLE _answer AS SELECT ${list.join(', ')} FROM ${from}`);
  const measure = 'SELECT count(*), coalesce(sum(strlen(CAST(_answer AS VARCHAR))), 0) FROM _answer';
  const [count = 0, bytes = 0] = ((await engine.read(measure)).getRows()[0] ?? []).map(Number);
  if (bytes > PG_LIMITS.catalogBytes)
    throw new PgError('limit', `A query of the catalog can return at most ${PG_LIMITS.catalogBytes} bytes`);
  const rows = rowsIn((await engine.chunks('FROM _answer')).chunks);
  return new Rows(columns, count, () => Promise.resolve(rows), bytes);
}

/** PostgreSQL names a column after its function, where DuckDB names it by all of its expression. */
function nameOf(expression: string): string {
  const [, name] = /^(?:CAST\()*(?:\w+\.)?"?([a-z_]\w*)"?(?:\(.*\)$| AS |$)/s.exec(expression) ?? [];
  return name?.replace(new RegExp(`^${PREFIX}|_star$`), '') ?? '?column?';
}
