import { LRUCache } from 'lru-cache';
import { within } from '../../../lib/basics/within.js';
import { pagesOf, runQuery } from '../../../lib/client/run-query.js';
import type { JobApi } from '../../../lib/protocol/job.js';
import { quoteName } from '../../../lib/sql/quote.js';

/** Other people make tables too. */
const FRESH_MS = 60_000;
/** How long the keyboard waits. A slower answer serves the next Tab. */
const PATIENCE_MS = 3000;
const MOST_NAMES = 200_000;

type Path = readonly string[];

/** The names that completion offers, asked for when they are first needed. What cannot be listed is an empty list. */
export class Names {
  private readonly lists: LRUCache<string, string[]>;

  constructor(
    api: JobApi,
    settings: Readonly<Record<string, string | null>>,
    stop: AbortSignal,
    private readonly patienceMs = PATIENCE_MS,
  ) {
    this.lists = new LRUCache({
      maxSize: MOST_NAMES,
      sizeCalculation: ({ length }) => length + 1,
      ttl: FRESH_MS,
      fetchMethod: async (sql, _stale, { signal }) => {
        const job = await runQuery(api, { sql, settings }, { signal: AbortSignal.any([stop, signal]) });
        const pages = [];
        for await (const page of pagesOf(api, job)) pages.push(page.map(([name]) => String(name)));
        return pages.flat();
      },
    });
  }

  /** For when a statement may have changed them, or where they are looked up. Look-ups that are under way are cancelled. */
  forget(): void {
    this.lists.clear();
  }

  keywords(): Promise<string[]> {
    return this.list('SELECT keyword_name FROM duckdb_keywords()');
  }

  /** The keywords that are a name only in quotes. */
  reservedWords(): Promise<string[]> {
    return this.list(
      "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')",
    );
  }

  functions(): Promise<string[]> {
    return this.list(`SELECT DISTINCT function_name FROM duckdb_functions()
      WHERE function_type IN ('scalar', 'aggregate', 'window', 'macro') AND regexp_matches(function_name, '^[a-z]\\w*$')`);
  }

  catalogs(): Promise<string[]> {
    return this.list('SHOW CATALOGS');
  }

  schemas(catalog: Path): Promise<string[]> {
    return this.list(`SHOW SCHEMAS${from(catalog)}`);
  }

  tables(schema: Path): Promise<string[]> {
    return this.list(`SHOW TABLES${from(schema)}`);
  }

  columns(table: Path): Promise<string[]> {
    return this.list(`DESCRIBE ${quoteName(...table)}`);
  }

  private async list(sql: string): Promise<string[]> {
    return (
      (await within(
        this.patienceMs,
        this.lists.fetch(sql).catch(() => undefined),
      )) ?? []
    );
  }
}

function from(path: Path): string {
  return path.length > 0 ? ` FROM ${quoteName(...path)}` : '';
}
