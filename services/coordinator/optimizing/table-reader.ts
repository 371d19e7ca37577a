import { randomUUID } from 'node:crypto';
import { present, sum } from '../../../lib/basics/collections.js';
import { quoteName } from '../../../lib/sql/quote.js';
import type { TableName } from '../../../lib/sql/lifting/stand-in.js';
import { generatedQuery } from '../../../lib/sql/parsing/statement.js';
import type { CatalogSet } from '../../../lib/tables/catalogs/catalog-set.js';
import type { IcebergFile } from '../../../lib/tables/iceberg/planning/scan.js';
import type { LiveFile } from '../../../lib/tables/iceberg/writing/writable-table.js';
import type { Listing, Snapshot, Split } from '../../../lib/tables/table.js';
import type { Prepared } from '../planning/preparer.js';
import type { QueryRunner, Request } from '../running/query-runner.js';
import type { Collaborators } from '../statement-runner.js';

export interface ReadTools {
  readonly services: Pick<Collaborators, 'preparer' | 'results' | 'jobs'>;
  readonly request: Request;
  readonly queries: QueryRunner;
  readonly catalogs: CatalogSet;
}

/** Columns go by their places, so that no name of the user's can clash with one of ours. */
export function columnAlias(position: number): string {
  return `c${position}`;
}

/** Runs queries over chosen files of one Iceberg table, with their deletes applied. */
export class TableReader {
  readonly columns: readonly string[];
  /** For a FROM clause. */
  readonly source: string;

  constructor(
    private readonly name: TableName,
    columnCount: number,
    private readonly tools: ReadTools,
  ) {
    this.columns = Array.from({ length: columnCount }, (_, position) => columnAlias(position));
    this.source = `${quoteName(name.catalog, name.schema, name.name)} AS source(${this.columns.join(', ')})`;
  }

  /** Those that statistics or another engine's sketches give, by position. */
  async knownDistinct(): Promise<(number | undefined)[]> {
    const { columns } = present((await this.prepareAll(`FROM ${this.source}`)).tables[0], 'a table');
    return columns.map((it) => ((it.distribution ?? it.isSketched) ? it.distinct : undefined));
  }

  /** `sql` must read some column, since a bare count is taken from the whole table's metadata. */
  async prepare(sql: string, files: readonly LiveFile[]): Promise<Prepared> {
    const prepared = await this.prepareAll(sql);
    return { ...prepared, tables: [restrict(present(prepared.tables[0], 'a table'), files)] };
  }

  async rows(sql: string, files: readonly LiveFile[]): Promise<unknown[][]> {
    const { services, queries, request } = this.tools;
    const began = performance.now();
    const result = await queries.run(await this.prepare(sql, files), undefined, began);
    return services.results.allRows(result, request.signal);
  }

  private prepareAll(sql: string): Promise<Prepared> {
    const { services, catalogs, request } = this.tools;
    const session = { catalog: this.name.catalog, schema: this.name.schema, timeZone: 'UTC' };
    return services.preparer.prepare(generatedQuery(sql), session, catalogs, request.signal);
  }
}

/** For queries that have no filter on a column, and so must find every one of the files. */
function restrict(snapshot: Snapshot, chosen: readonly LiveFile[]): Snapshot {
  // A scan leaves out files that have no rows.
  const files = chosen.filter(({ rows }) => rows > 0);
  const atMost = { files: files.length, rows: sum(files, ({ rows }) => rows), bytes: sum(files, ({ size }) => size) };
  async function* only(batches: Listing['batches']): AsyncGenerator<Split[]> {
    const missing = new Set(files.map(({ path }) => path));
    for await (const batch of batches) {
      yield batch.filter(({ file }) => missing.delete((file as IcebergFile).recordedPath));
      if (missing.size === 0) return;
    }
    if (missing.size > 0) throw new Error(`The snapshot that is read lacks ${[...missing][0]}`);
  }
  return {
    ...snapshot,
    version: `${snapshot.version} ${randomUUID()}`,
    rows: atMost.rows,
    fileCount: files.length,
    isCounted: false,
    scan: async (request, context) => ({ atMost, batches: only((await snapshot.scan(request, context)).batches) }),
  };
}
