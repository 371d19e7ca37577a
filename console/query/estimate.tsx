import type { VNode } from 'preact';
import { sum } from '../../lib/basics/collections.js';
import { formatCount, formatSize } from '../../lib/basics/sizes.js';
import { messageOf } from '../../lib/errors.js';
import { lookUp } from '../api/look-up.js';
import { pause } from '../api/pause.js';
import { withoutPlace } from '../editor/statements.js';
import { clip } from '../format.js';
import { useServices } from '../services.js';
import { useLoaded } from '../ui/use-loaded.js';
import type { Settings } from './settings.js';

/** Each estimate is a job, so none is asked for while the user types. */
const QUIET_MS = 700;

type TableEstimate = Readonly<Record<'table' | 'files' | 'rows' | 'bytes', string>>;

/** What a query would read. `writes` counts the statements that may have changed that. */
export function Estimate({ sql, settings, writes }: { sql: string; settings: Settings; writes: number }): VNode {
  const { api } = useServices();
  const { value: tables, error } = useLoaded(
    async (signal) => {
      await pause(QUIET_MS, signal);
      return lookUp<TableEstimate>(api, { sql: `EXPLAIN ESTIMATE ${sql}`, settings }, signal);
    },
    [sql, settings, writes],
  );
  if (error !== undefined) {
    const why = withoutPlace(messageOf(error));
    return <span title={why}>No estimate: {clip(why, 200)}</span>;
  }
  if (!tables) return <span>Estimating…</span>;
  if (tables.length === 0) return <span>Reads no table</span>;
  const total = (key: 'files' | 'rows' | 'bytes'): number => sum(tables, (table) => Number(table[key]));
  return (
    <span title={tables.map(({ table, bytes }) => `${table}: ${formatSize(Number(bytes))}`).join('\n')}>
      Will read up to <strong>{formatSize(total('bytes'))}</strong> in {formatCount(total('files'), 'file')}
    </span>
  );
}
