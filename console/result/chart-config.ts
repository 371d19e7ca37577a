import type { ChartConfiguration } from 'chart.js';
import { clip } from '../format.js';
import type { Column } from '../tables/catalog.js';
import { isNumberType } from '../../lib/sql/type-names.js';
import { textOf } from './values.js';

export type ChartKind = 'bar' | 'line' | 'scatter';

export interface ChartChoice {
  readonly kind: ChartKind;
  /** Positions of columns. */
  readonly x: number;
  readonly y: number;
}

const LABEL_CHARACTERS = 30;

/** The last number against the first column that is none. It is undefined for a result without numbers. */
export function firstChoice(columns: readonly Column[]): ChartChoice | undefined {
  const y = columns.findLastIndex(({ type }) => isNumberType(type));
  const x = Math.max(
    0,
    columns.findIndex(({ type }) => !isNumberType(type)),
  );
  return y < 0 ? undefined : { kind: /^(DATE|TIME)/.test(columns[x]?.type ?? '') ? 'line' : 'bar', x, y };
}

/** `colour` reads one of the theme's variables, which a canvas cannot. */
export function chartConfig(
  { kind, x, y }: ChartChoice,
  columns: readonly Column[],
  rows: readonly unknown[][],
  colour: (name: string) => string,
): ChartConfiguration<ChartKind> {
  const nameOf = (column: number): string => clip(columns[column]?.name ?? '', 2 * LABEL_CHARACTERS);
  const isLinear = kind === 'scatter' && isNumberType(columns[x]?.type ?? '');
  const labels = rows.map((row) => clip(textOf(row[x]), LABEL_CHARACTERS));
  const data = rows.map((row) => (isLinear ? { x: numberOf(row[x]), y: numberOf(row[y]) } : numberOf(row[y])));
  const axis = (column: number): object => ({
    title: { display: true, text: nameOf(column), color: colour('--muted') },
    ticks: { color: colour('--muted'), autoSkipPadding: 12 },
    grid: { color: colour('--line'), display: column === y || isLinear },
    border: { color: colour('--line') },
  });
  const look = { backgroundColor: colour('--accent'), borderColor: colour('--accent'), maxBarThickness: 64 };
  return {
    type: kind === 'scatter' && !isLinear ? 'line' : kind,
    data: {
      labels: isLinear ? undefined : labels,
      datasets: [{ label: nameOf(y), data, ...look, showLine: kind === 'line' }],
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { intersect: false, mode: isLinear ? 'nearest' : 'index' },
      scales: { x: axis(x), y: axis(y) },
      // The point is at the nearest double, and the tooltip has the exact value.
      plugins: {
        tooltip: { callbacks: { label: ({ dataIndex }) => `${nameOf(y)}: ${textOf(rows[dataIndex]?.[y])}` } },
      },
    },
  };
}

/** NaN leaves a gap. */
function numberOf(value: unknown): number {
  return value !== null && Number.isFinite(Number(value)) ? Number(value) : NaN;
}
