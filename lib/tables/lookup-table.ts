/** Tables whose rows the coordinator makes itself, such as those of `information_schema`. The rows travel in the tasks. */
import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { z } from 'zod';
import { compare, present, sum } from '../basics/collections.js';
import { memoize } from '../basics/memoize.js';
import { isSliceOver, nextSlice } from '../basics/time-slices.js';
import { NO_FILES } from '../sql/engine-pool.js';
import { FILLER } from '../sql/print-plan.js';
import { escapeGlob, quoteName, quoteText } from '../sql/quote.js';
import type { OutputColumn } from '../sql/read-files.js';
import type { TableName } from '../sql/lifting/stand-in.js';
import type { TaskFiles } from './reading/task-files.js';
import type { DataFile, FileShare, ScanContext, ScanRequest, Snapshot, Split, TableColumn } from './table.js';

/** Those that an Iceberg table has, and but for `rows` a Paimon table. Each is named `table$name`. Leaves read `rows` from the table's own files. */
export const LOOKUP_TABLES = ['snapshots', 'files', 'partitions', 'properties', 'rows'] as const;

/** JSON that DuckDB can cast to the column's type. A number beyond 53 bits, a date and a time are given as text. */
export type Cell = null | boolean | number | string | readonly Cell[] | { readonly [key: string]: Cell };

export interface LookupTable {
  readonly name: TableName;
  /** As a `Snapshot`'s. Rows that may differ at any time have none, and get a new one for each snapshot. */
  readonly version?: string;
  readonly columns: readonly TableColumn[];
  readonly estimatedRows: number;
  /**
   * The same rows in the same order for every scan, except that a page in which none is wanted may come empty, or be left out
   * if the pages are numbered.
   */
  pages(request: ScanRequest, context: ScanContext): AsyncIterable<Rows | NumberedPage> | Iterable<Rows | NumberedPage>;
}

export type LookupContents = Omit<LookupTable, 'name' | 'version'>;

type Rows = readonly Cell[][];

export interface NumberedPage {
  /** It grows from page to page. */
  readonly position: number;
  readonly rows: Rows;
}

interface Page extends DataFile {
  readonly rows: number;
  readonly packed: (column: number) => string;
}

export const rowsReadSchema = z.object({
  kind: z.literal('rows'),
  types: z.array(z.string()),
  /** The rows `from` up to `to` of each page, whose columns are as `pack` gives them. */
  pages: z.array(z.object({ columns: z.array(z.string()), from: z.number(), to: z.number() })),
});

type RowsRead = z.infer<typeof rowsReadSchema>;

const CELL_BYTES = 32;
const PASSING = 'passing:';

export const PAGE_ROWS = 500;

export function columnsOf(types: Record<string, string>): LookupTable['columns'] {
  return Object.entries(types).map(([name, type]) => ({ name, type }));
}

export function* pagesOf<Row>(rows: readonly Row[]): Generator<Row[]> {
  for (let first = 0; first < rows.length; first += PAGE_ROWS) yield rows.slice(first, first + PAGE_ROWS);
}

export function propertiesTable(properties: Iterable<[string, string]>): LookupContents {
  const rows = [...properties].sort(([a], [b]) => compare(a, b));
  return {
    columns: columnsOf({ key: 'VARCHAR', value: 'VARCHAR' }),
    estimatedRows: rows.length,
    pages: () => pagesOf(rows),
  };
}

/** Whether its rows were made for one statement. */
export function isPassing({ version }: Snapshot): boolean {
  return version.startsWith(PASSING);
}

export function lookupSnapshot(table: LookupTable): Snapshot {
  const { name, version = PASSING + randomUUID(), columns, estimatedRows: rows } = table;
  // One task may read the pages of one scan for the columns of all.
  const scanned = new Set<number>();
  async function* batches(request: ScanRequest, context: ScanContext): AsyncGenerator<Split[]> {
    let count = 0;
    for await (const page of table.pages(request, context)) {
      const { position, rows: cells } = 'rows' in page ? page : { position: count++, rows: page };
      const packed = memoize((column: number) => pack(cells.map((row) => row[column] ?? null)));
      // Tasks are made and sent without a pause, which for all the text of a long history could cost a leader its lease.
      for (const column of scanned) {
        if (isSliceOver()) await nextSlice(context.signal);
        packed(column);
      }
      const file: Page = { position, location: '', rows: cells.length, packed };
      const columnBytes = columns.map((_, at) => sum(cells, (row) => sizeOf(row[at])));
      yield cells.length > 0 ? [{ file, firstRow: 0, rows: cells.length, bounds: [], columnBytes }] : [];
    }
  }
  return {
    name,
    version,
    columns,
    rows,
    fileCount: 0,
    access: NO_FILES,
    scan(request, context) {
      for (const { position } of request.columns) scanned.add(position);
      const atMost = { files: 0, rows, bytes: CELL_BYTES * rows * columns.length };
      return Promise.resolve({ atMost, batches: batches(request, context) });
    },
    describeRead: ({ columns: wanted, files }) => ({
      kind: 'rows',
      types: wanted.map((position) => present(columns[position], 'a column').type),
      pages: (files as readonly FileShare<Page>[]).map(({ file, rows: [from, to] = [0, file.rows] }) => ({
        columns: wanted.map((position) => file.packed(position)),
        from,
        to,
      })),
    }),
  };
}

function pack(cells: readonly Cell[]): string {
  return deflateRawSync(JSON.stringify(cells), { level: 1 }).toString('base64');
}

function unpack(packed: string): Cell[] {
  return JSON.parse(inflateRawSync(Buffer.from(packed, 'base64')).toString()) as Cell[];
}

/** A JSON object on each line. */
function* linesOf({ pages }: RowsRead): Generator<string> {
  for (const { columns, from, to } of pages) {
    const values = columns.map(unpack);
    const line = (row: number): string =>
      `${JSON.stringify(Object.fromEntries(values.map((cells, at) => [at, cells[row]])))}\n`;
    yield wellFormed(Array.from({ length: to - from }, (_, index) => line(from + index)).join(''));
  }
}

function sizeOf(cell: Cell | undefined): number {
  return Math.max(CELL_BYTES, typeof cell === 'string' ? cell.length : 0);
}

/** JSON writes half a surrogate pair as an escape, for which DuckDB would refuse all the rows. */
function wellFormed(json: string): string {
  return json.includes('\\ud')
    ? json.replace(/\\(?:(ud[89a-f]\w\w)|.)/g, (all, half) => (half ? '\ufffd' : all))
    : json;
}

export async function rowsReadSql(read: RowsRead, columns: readonly OutputColumn[], files: TaskFiles): Promise<string> {
  const path = files.scratchPath();
  await writeFile(path, linesOf(read));
  const list = columns.map(
    ({ name }, at) => `CAST("${at}" AS ${present(read.types[at], 'a type')}) AS ${quoteName(name)}`,
  );
  // Cast straight from JSON, text would keep its quotes. And there must be some column to read.
  const fields = [...read.types, ''].map(
    (type, at) => `'${at}': '${/^(STRUCT|MAP)\(|\]$/.test(type) ? 'JSON' : 'VARCHAR'}'`,
  );
  const options = `format = 'newline_delimited', records = true, columns = {${fields.join(', ')}}, hive_partitioning = false`;
  return `SELECT ${list.join(', ') || `true AS ${FILLER}`} FROM read_json(${quoteText(escapeGlob(path))}, ${options})`;
}
