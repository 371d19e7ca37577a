import type { DuckDBDataChunk, DuckDBType } from '@duckdb/node-api';
import { clamp, sum } from '../../../../lib/collections.js';
import type { Extent, ResultReader, StoredResult } from '../result-reader.js';
import { arrowStream } from './arrow-stream.js';

const WINDOW: Extent = { rows: 1_000_000, bytes: 16 * 1024 * 1024 };
/** A window that turns out too large is read in a slower way, so each asks for less than would have fitted last time. */
const MARGIN = 0.8;

interface Window {
  readonly types: DuckDBType[];
  readonly chunks: DuckDBDataChunk[];
  readonly fitting: number;
}

/** A result as an Arrow stream. DuckDB reads the next window while this one is encoded and sent, so two are in memory. */
export async function* arrowDownload(
  reader: ResultReader,
  result: StoredResult,
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const read = (offset: number, rows: number): Promise<Window> =>
    reader.windowInMemory(result, offset, { ...WINDOW, rows }, signal, async (engine, sql, fitting) => ({
      ...(await engine.chunks(sql)),
      fitting,
    }));
  // Read before the schema goes out, so that a result that is lost gets an error reply.
  const first = await read(0, WINDOW.rows);

  async function* chunks(): AsyncGenerator<DuckDBDataChunk> {
    let offset = 0;
    for (let window: Window | undefined = first; window?.chunks.length;) {
      offset += sum(window.chunks, ({ rowCount }) => rowCount);
      const rows = clamp(Math.floor(MARGIN * window.fitting), 1, WINDOW.rows);
      const next: Promise<Window> | undefined = offset < result.totalRows ? read(offset, rows) : undefined;
      const settled = Promise.allSettled([next]);
      try {
        for (let chunk; (chunk = window.chunks.shift());) {
          yield chunk;
          // The collector does not know how large a chunk is, and is in no hurry to free it.
          chunk.reset();
        }
      } finally {
        await settled;
      }
      window = await next;
    }
  }
  yield* arrowStream(
    first.types.map((type, position) => ({ name: result.columns[position]?.name ?? '', type })),
    chunks(),
  );
}
