import { setFlagsFromString } from 'node:v8';
import type { DuckDBDataChunk, DuckDBType } from '@duckdb/node-api';
import { clamp, sum } from '../../../../lib/basics/collections.js';
import { fileColumn } from '../../../../lib/sql/read-files.js';
import type { Extent, ResultReader, StoredResult } from '../result-reader.js';
import { arrowStream } from './arrow-stream.js';
import { transcode, type Transcoder, transcoderFor } from './transcode.js';
import { encoderFor } from './type-mapping.js';

// V8 gives a quiet heap little room to grow, and counts short-lived buffers against that room. A download then has it mark the
// whole heap without pause, which takes longer than the encoding. V8's own choice is anything up to 300.
setFlagsFromString('--heap-growing-percent=150');

const WINDOW: Extent = { rows: 1_000_000, bytes: 16 * 1024 * 1024 };
/** A window that turns out too large is read in a slower way, so each asks for less than would have fitted last time. */
const MARGIN = 0.8;

interface Window {
  readonly types: DuckDBType[];
  readonly chunks: DuckDBDataChunk[];
  readonly fitting: number;
}

/**
 * A result as an Arrow stream. Its row groups are transcoded for as long as they can be, and DuckDB reads the rest a window at a
 * time. Either way the next is fetched while this one is sent, so two are in memory.
 */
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
  // A row is read before the schema goes out, so that a result that is lost gets an error reply.
  const { types } = await read(0, 1);
  const columns = types.map((type, position) => ({ name: result.columns[position]?.name ?? '', type }));
  const transcoders = columns.map(({ name, type }, position) =>
    result.columns[position]?.select === fileColumn(position) ? transcoderFor(type, encoderFor(type, name)) : undefined,
  );

  async function* windowsFrom(offset: number): AsyncGenerator<DuckDBDataChunk[]> {
    for (let rows = WINDOW.rows; offset < result.totalRows;) {
      const { chunks, fitting } = await read(offset, rows);
      if (chunks.length === 0) throw new Error(`A result of ${result.totalRows} rows has none from ${offset} on`);
      offset += sum(chunks, ({ rowCount }) => rowCount);
      rows = clamp(Math.floor(MARGIN * fitting), 1, WINDOW.rows);
      yield chunks;
    }
  }

  async function* batches(): AsyncGenerator<DuckDBDataChunk | Uint8Array> {
    let offset = 0;
    if (transcoders.every((each): each is Transcoder => each !== undefined)) {
      for await (const group of oneAhead(reader.rowGroups(result, WINDOW.bytes, signal))) {
        const messages = transcode(transcoders, group, WINDOW.bytes);
        if (!messages) break;
        offset += group.rows;
        yield* messages;
      }
    }
    for await (const chunks of oneAhead(windowsFrom(offset))) {
      for (let chunk; (chunk = chunks.shift());) {
        yield chunk;
        // The collector does not know how large a chunk is, and is in no hurry to free it.
        chunk.reset();
      }
    }
  }
  yield* arrowStream(columns, batches());
}

async function* oneAhead<T>(items: AsyncGenerator<T>): AsyncGenerator<T> {
  try {
    for (let item = await items.next(); !item.done;) {
      const next = items.next();
      // Its failure is thrown below, unless the reader has left by then.
      next.catch(() => undefined);
      yield item.value;
      item = await next;
    }
  } finally {
    await items.return(undefined);
  }
}
