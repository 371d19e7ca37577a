import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { clamp } from '../../lib/basics/collections.js';
import type { JobWithResult } from '../api/look-up.js';
import { formatNumber } from '../format.js';
import { useServices } from '../services.js';
import { Problem } from '../ui/problem.js';
import { useLoaded } from '../ui/use-loaded.js';
import { Grid } from './grid.js';
import { RowReader } from './row-reader.js';

const MOST_ROWS = 100;
const LEAST_ROWS = 5;
const MOST_CELLS = 5000;

/** One job's result, a page at a time. */
export function ResultGrid({ job }: { job: JobWithResult }): VNode {
  const { api } = useServices();
  const { columns, totalRows } = job.result;
  const size = clamp(Math.floor(MOST_CELLS / columns.length), LEAST_ROWS, MOST_ROWS);
  const [reader] = useState(() => new RowReader(api, job));
  const [wanted, setWanted] = useState(0);
  const { value, error } = useLoaded(
    async (signal) => ({ offset: wanted, rows: await reader.read(wanted, size, signal) }),
    [wanted],
  );
  // The last page stays while the next one loads, so that the buttons keep their place.
  const shown = useRef(value);
  const { offset, rows } = (shown.current = value ?? shown.current) ?? { offset: 0, rows: [] };

  const turn = (label: string, to: number): VNode => {
    const exists = to >= 0 && to < totalRows && to !== wanted;
    return (
      <button aria-disabled={!exists} onClick={() => exists && setWanted(to)}>
        {label}
      </button>
    );
  };

  return (
    <>
      <Problem error={error} />
      <Grid key={offset} columns={columns} rows={rows} offset={offset} />
      {totalRows === 0 && <p class="muted">The result has no rows.</p>}
      {totalRows > size && (
        <div class="row spread">
          <span class="muted" aria-live="polite">
            Rows {formatNumber(offset + 1)} to {formatNumber(offset + rows.length)} of {formatNumber(totalRows)}
          </span>
          <div class="row">
            {turn('First', 0)}
            {turn('Previous', wanted - size)}
            {turn('Next', wanted + size)}
          </div>
        </div>
      )}
    </>
  );
}
