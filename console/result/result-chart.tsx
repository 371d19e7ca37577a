import {
  BarController,
  BarElement,
  CategoryScale,
  Chart,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  ScatterController,
  Tooltip,
} from 'chart.js';
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { JobWithResult } from '../api/look-up.js';
import { clip, formatNumber } from '../format.js';
import { useTheme } from '../session/theme.js';
import { Select } from '../ui/select.js';
import { chartConfig, firstChoice } from './chart-config.js';
import { isNumberType } from '../../lib/sql/type-names.js';

Chart.register(
  BarController,
  LineController,
  ScatterController,
  BarElement,
  LineElement,
  PointElement,
  CategoryScale,
  LinearScale,
  Tooltip,
);

const MOST_POINTS = 1000;
const KINDS = [
  ['bar', 'Bars'],
  ['line', 'Line'],
  ['scatter', 'Points'],
] as const;

export function ResultChart({ job: { result } }: { job: JobWithResult }): VNode {
  const { columns, totalRows } = result;
  const [choice, setChoice] = useState(() => firstChoice(columns));
  const canvas = useRef<HTMLCanvasElement>(null);
  const theme = useTheme();
  const rows = result.rows.slice(0, MOST_POINTS);

  useEffect(() => {
    if (!choice || !canvas.current) return undefined;
    const style = getComputedStyle(canvas.current);
    const chart = new Chart(
      canvas.current,
      chartConfig(choice, columns, rows, (name) => style.getPropertyValue(name)),
    );
    return () => chart.destroy();
  }, [choice, theme]);

  if (!choice) return <p class="empty">A chart needs a column of numbers.</p>;
  const names = columns.map(({ name }, position) => [position, clip(name, 40)] as const);
  const numbers = names.filter(([position]) => isNumberType(columns[position]?.type ?? ''));
  return (
    <>
      <div class="row">
        <Select label="Kind" options={KINDS} value={choice.kind} onChoose={(kind) => setChoice({ ...choice, kind })} />
        <Select label="X" options={names} value={choice.x} onChoose={(x) => setChoice({ ...choice, x })} />
        <Select label="Y" options={numbers} value={choice.y} onChoose={(y) => setChoice({ ...choice, y })} />
        {rows.length < totalRows && (
          <span class="muted">
            The first {formatNumber(rows.length)} of {formatNumber(totalRows)} rows
          </span>
        )}
      </div>
      <div class="card chart">
        <div>
          <canvas ref={canvas} role="img" aria-label={`${columns[choice.y]?.name} by ${columns[choice.x]?.name}`} />
        </div>
      </div>
    </>
  );
}
