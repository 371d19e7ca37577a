import { messageOf } from '../../lib/errors.js';
import { quoteName, quoteText } from '../../lib/sql/quote.js';
import type { Api } from '../api/api.js';
import { lookUp } from '../api/look-up.js';
import { writeName } from '../editor/dialect.js';

export interface Place {
  readonly catalog: string;
  readonly schema: string;
}

export interface TableName extends Place {
  readonly name: string;
}

export interface Column {
  readonly name: string;
  readonly type: string;
}

export interface Listing {
  readonly tables: readonly (TableName & { readonly isView: boolean })[];
  /** For each catalog that could not be listed, why. */
  readonly problems: readonly string[];
}

export const DEFAULT_PLACE: Place = { catalog: 'lake', schema: 'main' };

const LOOK_UP_MS = 90_000;

/** The tables and columns that the user may see. Each is asked for once, when it is first needed, and again only if that failed. */
export class Catalog {
  private listed: Promise<Listing> | undefined;
  private readonly described = new Map<string, Promise<Column[]>>();

  constructor(private readonly api: Api) {}

  listing(): Promise<Listing> {
    return (this.listed ??= this.list().catch((error: unknown) => {
      this.listed = undefined;
      throw error;
    }));
  }

  columns(table: TableName): Promise<Column[]> {
    const name = fullName(table);
    const columns = this.described.get(name) ?? this.describe(name);
    this.described.set(name, columns);
    columns.catch(() => this.described.delete(name));
    return columns;
  }

  private async describe(name: string): Promise<Column[]> {
    const rows = await this.rows<{ column_name: string; column_type: string }>(`DESCRIBE ${name}`);
    return rows.map((row) => ({ name: row.column_name, type: row.column_type }));
  }

  /** Catalog by catalog, since one that is down would fail a listing of all. */
  private async list(): Promise<Listing> {
    const problems: string[] = [];
    const catalogs = await this.rows<{ database_name: string }>('SHOW CATALOGS');
    const lists = catalogs.map(({ database_name: catalog }) =>
      this.rows<Listing['tables'][number]>(
        `SELECT table_catalog AS catalog, table_schema AS schema, table_name AS name, table_type LIKE '%VIEW' AS "isView"
        FROM information_schema.tables WHERE table_catalog = ${quoteText(catalog)} ORDER BY ALL`,
      ).catch((error: unknown) => {
        problems.push(`${catalog}: ${messageOf(error)}`);
        return [];
      }),
    );
    return { tables: (await Promise.all(lists)).flat(), problems };
  }

  private rows<Row>(sql: string): Promise<Row[]> {
    return lookUp(this.api, { sql }, AbortSignal.timeout(LOOK_UP_MS));
  }
}

export function fullName({ catalog, schema, name }: TableName): string {
  return quoteName(catalog, schema, name);
}

/** As short as it can be written from `place`. */
export function nameFrom(place: Place, { catalog, schema, name }: TableName): string {
  if (catalog !== place.catalog) return writeName(catalog, schema, name);
  return schema === place.schema ? writeName(name) : writeName(schema, name);
}
