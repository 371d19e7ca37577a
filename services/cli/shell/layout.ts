/** Fits rows to a terminal: as a table, with long text wrapped if need be, or else with a line for each value. */
import { sum } from '../../../lib/basics/collections.js';
import { formatCount } from '../../../lib/basics/sizes.js';
import { cellsOf, type Column, Grid, isNumeric, namesOf, widthOf, widthsOf } from '../output/render.js';

export type Vertical = 'on' | 'off' | 'auto';

/** Text in a narrower column is harder to read than the vertical layout. A timestamp with its zone fits. */
const LEAST_WRAPPED_WIDTH = 29;
/** What a layout that was not asked for shows of a value. */
const LONGEST_VALUE = 2000;
/** The rows that are laid out at once, so that the keyboard is heard in between. */
const SLICE_ROWS = 1000;
const SEPARATOR_WIDTH = ' | '.length;

const graphemes = new Intl.Segmenter();

/** The header is printed again where later rows need other widths. */
export async function* layOut(
  columns: readonly Column[],
  pages: AsyncIterable<unknown[][]>,
  vertical: Vertical,
  width: number,
): AsyncGenerator<string> {
  const names = namesOf(columns);
  const fits = vertical === 'auto' && width < Infinity;
  let [needed, shown, count] = [names.map(widthOf), '', 0];
  for await (const page of pages) {
    for (let start = 0; start === 0 || start < page.length; start += SLICE_ROWS) {
      const cells = cellsOf(columns, page.slice(start, start + SLICE_ROWS));
      const rows = fits ? cells.map((row) => row.map(shortened)) : cells;
      needed = widthsOf(names, rows).map((each, index) => Math.max(each, needed[index] ?? 0));
      const widths = vertical === 'on' ? undefined : fits ? narrowed(columns, needed, width) : needed;
      if (widths) {
        const grid = new Grid(columns, widths);
        const lines = (row: readonly string[]): string => wrappedRow(row, widths).map(grid.line).join('');
        yield (grid.rule === shown ? '' : lines(names) + grid.rule) + rows.map(lines).join('');
        shown = grid.rule;
      } else {
        yield rows.map((row, index) => record(count + index + 1, names, row, width)).join('');
      }
      count += rows.length;
    }
  }
}

function shortened(text: string): string {
  if (text.length <= LONGEST_VALUE) return text;
  const kept = text.slice(0, LONGEST_VALUE).replace(/\p{Surrogate}$/u, '');
  return `${kept}... (${formatCount([...text.slice(kept.length)].length, 'more character')}: \\x on shows all)`;
}

/** Takes from the widest columns until the table fits, if it can. Numbers are never wrapped. */
function narrowed(columns: readonly Column[], needed: readonly number[], width: number): number[] | undefined {
  const room = width - SEPARATOR_WIDTH * columns.length + 1;
  for (let most = Math.max(width, LEAST_WRAPPED_WIDTH); most >= LEAST_WRAPPED_WIDTH; most--) {
    const widths = columns.map((column, index) => Math.min(needed[index] ?? 0, isNumeric(column) ? Infinity : most));
    if (sum(widths, (each) => each) <= room) return widths;
  }
  return undefined;
}

function wrappedRow(cells: readonly string[], widths: readonly number[]): string[][] {
  const wrapped = cells.map((cell, index) => wrap(cell, widths[index] ?? Infinity));
  const height = Math.max(...wrapped.map(({ length }) => length));
  return Array.from({ length: height }, (_, line) => wrapped.map((lines) => lines[line] ?? ''));
}

function record(number: number, names: readonly string[], cells: readonly string[], width: number): string {
  const nameWidth = Math.max(1, Math.min(Math.max(...names.map(widthOf)), Math.floor(width / 2)));
  const valueWidth = Math.max(2, Math.min(Math.max(...cells.map(widthOf)), width - nameWidth - SEPARATOR_WIDTH - 2));
  const widths = [nameWidth, valueWidth];
  const grid = new Grid([], widths);
  const lines = names.flatMap((name, index) => wrappedRow([name, cells[index] ?? ''], widths)).map(grid.line);
  return `${`-[ row ${number} ]`.padEnd(Math.min(width, nameWidth + SEPARATOR_WIDTH + valueWidth + 2), '-')}\n${lines.join('')}`;
}

/** Breaks after a space where a line has one, and never within a character. */
function wrap(text: string, width: number): string[] {
  if (widthOf(text) <= width) return [text];
  const lines: string[] = [];
  let [line, used] = ['', 0];
  for (const character of charactersOf(text)) {
    const own = widthOf(character);
    while (used + own > width && line !== '') {
      const end = line.lastIndexOf(' ') + 1 || line.length;
      lines.push(line.slice(0, end));
      line = line.slice(end);
      used = widthOf(line);
    }
    line += character;
    used += own;
  }
  return [...lines, line];
}

function* charactersOf(text: string): Generator<string> {
  // The segmenter takes time by the square of a text's length.
  for (const [piece] of text.matchAll(/[^]{1,500}[\p{M}\p{Emoji_Modifier}\u200d]*/gu)) {
    if (/^[ -~]*$/.test(piece)) yield* piece;
    else for (const { segment } of graphemes.segment(piece)) yield segment;
  }
}
