/** Rows as text. */
import stringWidth from 'string-width';
import { shortestFloat } from '../../../lib/basics/floats.js';
import { formatCount } from '../../../lib/basics/sizes.js';
import { columnKeys } from '../../../lib/client/column-keys.js';
import { isNumberType } from '../../../lib/sql/type-names.js';

export interface Column {
  readonly name: string;
  readonly type: string;
}

interface Interval {
  readonly months: number;
  readonly days: number;
  readonly micros: string;
}

const ESCAPES: Readonly<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** A control character in data could move the cursor or retitle the terminal. */
export function printable(text: string, keep = ''): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) =>
    keep.includes(character)
      ? character
      : (ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
}

/** Columns are as wide as the first page needs, so that later pages can be printed as they come. */
export async function* renderTable(
  columns: readonly Column[],
  pages: AsyncIterable<unknown[][]>,
): AsyncGenerator<string> {
  let grid: Grid | undefined;
  let count = 0;
  for await (const page of pages) {
    const rows = cellsOf(columns, page);
    if (!grid) {
      const names = namesOf(columns);
      grid = new Grid(columns, widthsOf(names, rows));
      yield grid.line(names) + grid.rule;
    }
    count += rows.length;
    yield rows.map(grid.line).join('');
  }
  yield `(${formatCount(count, 'row')})\n`;
}

/** The lines of a table whose columns have these widths. Numbers stand to the right. */
export class Grid {
  private readonly isNumeric: boolean[];

  constructor(
    columns: readonly Column[],
    private readonly widths: readonly number[],
  ) {
    this.isNumeric = columns.map(isNumeric);
  }

  get rule(): string {
    return `${this.widths.map((width) => '-'.repeat(width + 2)).join('+')}\n`;
  }

  readonly line = (cells: readonly string[]): string => {
    const padded = cells.map((cell, index) => {
      const padding = ' '.repeat(Math.max(0, (this.widths[index] ?? 0) - widthOf(cell)));
      return this.isNumeric[index] ? padding + cell : index === cells.length - 1 ? cell : cell + padding;
    });
    return ` ${padded.join(' | ')}\n`;
  };
}

export function isNumeric({ type }: Column): boolean {
  return isNumberType(type);
}

export function namesOf(columns: readonly Column[]): string[] {
  return columns.map(({ name }) => printable(name));
}

export function cellsOf(columns: readonly Column[], rows: readonly unknown[][]): string[][] {
  return rows.map((row) => row.map((value, index) => cellText(value, columns[index]?.type)));
}

export function widthsOf(names: readonly string[], rows: readonly string[][]): number[] {
  return names.map((name, index) =>
    rows.reduce((most, row) => Math.max(most, widthOf(row[index] ?? '')), widthOf(name)),
  );
}

/** In the cells of a terminal, of which a CJK character takes two. */
export function widthOf(text: string): number {
  return /^[ -~]*$/.test(text) ? text.length : stringWidth(text);
}

function cellText(value: unknown, type?: string): string {
  if (value === null) return 'NULL';
  if (type === 'INTERVAL') return intervalText(value as Interval);
  // It arrives as a double, with digits that it never had.
  if (type === 'FLOAT' && typeof value === 'number') return `${shortestFloat(value)}`;
  return printable(typeof value === 'string' ? value : JSON.stringify(value));
}

/** As DuckDB prints one. */
function intervalText({ months, days, micros }: Interval): string {
  const units = Object.entries({ year: Math.trunc(months / 12), month: months % 12, day: days })
    .filter(([, count]) => count !== 0)
    .map(([unit, count]) => `${count} ${unit}${Math.abs(count) === 1 ? '' : 's'}`);
  if (micros === '0' && units.length > 0) return units.join(' ');
  const length = BigInt(micros.replace('-', ''));
  const seconds = length / 1_000_000n;
  const clock = [seconds / 3600n, (seconds / 60n) % 60n, seconds % 60n].map((part) => `${part}`.padStart(2, '0'));
  const fraction = `.${`${length % 1_000_000n}`.padStart(6, '0')}`.replace(/\.?0*$/, '');
  return [...units, `${micros.startsWith('-') ? '-' : ''}${clock.join(':')}${fraction}`].join(' ');
}

/** An object for each row, in one array or each on its own line. A name that stands twice gets a suffix, as in DuckDB. */
export async function* renderJson(
  columns: readonly Column[],
  pages: AsyncIterable<unknown[][]>,
  asLines: boolean,
): AsyncGenerator<string> {
  const keys = columnKeys(columns).map((key) => `${JSON.stringify(key)}:`);
  let isFirst = true;
  for await (const page of pages) {
    if (page.length === 0) continue;
    const objects = page.map(
      (row) => `{${row.map((value, index) => `${keys[index]}${JSON.stringify(value)}`).join(',')}}`,
    );
    yield asLines ? `${objects.join('\n')}\n` : `${isFirst ? '[' : ','}\n${objects.join(',\n')}`;
    isFirst = false;
  }
  if (!asLines) yield isFirst ? '[]\n' : '\n]\n';
}
