/** The claims of docs/sql/dialect.md, read from the page, and the row that its function calls run over. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const page = readFileSync(join(import.meta.dirname, '../../docs/sql/dialect.md'), 'utf8');

/** Both engines read it alike. The day is a Sunday, and belongs to the last ISO week of the year before. */
export const SAMPLE = `(SELECT 7 AS x, 2 AS y, CAST('a,b,a' AS VARCHAR) AS s, ARRAY[3, 1, 3] AS a, ARRAY[3, 4] AS b,
  map(ARRAY['k', 'l'], ARRAY[1, 2]) AS m, DATE '2023-01-01' AS d, TIMESTAMP '2023-01-01 10:20:30' AS ts, X'c3a9' AS bytes,
  '{"name":"Ada","tags":["p","q"]}' AS doc, 'https://me@example.com:8443/a?b=c' AS url) AS sample`;

/** The rows of the table under a heading. A cell that is all code is given without its backticks. */
export function tableUnder(heading: string): string[][] {
  const section = page.split(/^#+ /m).find((each) => each.startsWith(`${heading}\n`)) ?? '';
  const rows = section.match(/^\|.*/gm)?.slice(2) ?? [];
  if (rows.length === 0) throw new Error(`docs/sql/dialect.md has no table under ${heading}`);
  const cellOf = (cell: string) =>
    cell
      .trim()
      .replace(/^`([^`]*)`$|^`` ?(.*?) ?``$/, '$1$2')
      .replaceAll('\\|', '|');
  return rows.map((row) =>
    row
      .split(/(?<!\\)\|/)
      .slice(1, -1)
      .map(cellOf),
  );
}

/** One text for a value from either engine, as the page writes it. */
export function textOf(value: unknown): string {
  if (value === null) return 'NULL';
  if (value === '') return "''";
  if (Array.isArray(value) && isEntry(value[0]))
    return textOf(Object.fromEntries(value.map((it) => [it.key, it.value])));
  if (Array.isArray(value)) return `[${value.map(textOf).join(', ')}]`;
  if (typeof value === 'object')
    return Object.entries(value)
      .map(([key, item]) => `${key}=${textOf(item)}`)
      .join(', ');
  return String(value).replace(/(:\d\d)(\.0+)?(\+00| UTC)?$/, '$1');
}

function isEntry(item: unknown): boolean {
  return typeof item === 'object' && item !== null && 'key' in item;
}
