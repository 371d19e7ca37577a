/** A whole result as one file, made and sent piece by piece. */
import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { NunatakError } from '../../../lib/errors.js';
import type { DownloadFormat } from '../../../lib/protocol/job.js';
import { EngineError } from '../../../lib/sql/engine.js';
import { forParquetFile } from '../../../lib/sql/results/parquet-export.js';
import { quoteText } from '../../../lib/sql/quote.js';
import { fileColumn } from '../../../lib/sql/read-files.js';
import { inertCell, inertText } from '../../../lib/sql/results/spreadsheet-text.js';
import type { Extent, ResultReader, StoredResult } from './result-reader.js';

const WINDOW: Extent = { rows: 1_000_000, bytes: 16 * 1024 * 1024 };
const ALL_ROWS: Extent = { rows: Infinity, bytes: Infinity };
/** Without it, Excel reads the text in a local code page. */
const BYTE_ORDER_MARK = Buffer.from('\ufeff');
const SEND_BUFFER_BYTES = 256 * 1024;

export async function* download(
  reader: ResultReader,
  result: StoredResult,
  format: DownloadFormat,
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array> {
  if (result.columns.length > 0) yield* { csv, spreadsheet, parquet, arrow }[format](reader, result, signal);
  reader.markRead(result);
}

function csv(reader: ResultReader, result: StoredResult, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  const names = result.columns.map(({ name }) => quoteText(name));
  return csvOf(reader, result, { names, cells: ['CAST(COLUMNS(*) AS VARCHAR)'] }, signal);
}

async function* spreadsheet(
  reader: ResultReader,
  result: StoredResult,
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const names = result.columns.map(({ name }) => inertText(quoteText(name)));
  const cells = result.columns.map(({ type }, position) => inertCell(fileColumn(position), type));
  // The mark waits for the first rows, so that a result that is lost gets an error reply.
  let isFirst = true;
  for await (const piece of csvOf(reader, result, { names, cells }, signal)) {
    yield isFirst ? Buffer.concat([BYTE_ORDER_MARK, piece]) : piece;
    isFirst = false;
  }
}

/** `names` and `cells` are SQL for text. */
async function* csvOf(
  reader: ResultReader,
  result: StoredResult,
  { names, cells }: { readonly names: readonly string[]; readonly cells: readonly string[] },
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array> {
  // DuckDB's own header would rename columns that share a name.
  const header = `SELECT ${names.join(', ')} UNION ALL `;
  let offset = 0;
  do {
    yield* sendFile(reader, (path) =>
      reader.window(result, offset, WINDOW, signal, async (engine, sql, rows) => {
        const text = `SELECT ${cells.join(', ')} FROM (${sql})`;
        await engine.read(
          `COPY (${offset === 0 ? header : ''}${text}) TO ${quoteText(path)} (FORMAT csv, HEADER false)`,
        );
        offset += rows;
      }),
    );
  } while (offset < result.totalRows);
}

/** A Parquet file's footer describes all of it, so it is made in one piece, on disk. */
function parquet(reader: ResultReader, result: StoredResult, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  return sendFile(reader, (path) =>
    reader.window(result, 0, ALL_ROWS, signal, async (engine, sql) => {
      const { types } = await engine.chunks(`FROM (${sql}) LIMIT 0`);
      const list = types.map((type, position) =>
        forParquetFile(result.columns[position]?.name ?? '', type, fileColumn(position)),
      );
      // Snappy is the one compression that every reader has.
      const copy = `COPY (SELECT ${list.join(', ')} FROM (${sql})) TO ${quoteText(path)} (FORMAT parquet, COMPRESSION snappy)`;
      await engine.read(copy).catch((error: unknown) => {
        if (!(error instanceof EngineError) || error.type !== 'Conversion') throw error;
        const advice = 'Cast it to VARCHAR, or download CSV.';
        throw new NunatakError(
          'UNSUPPORTED',
          `A value does not fit a Parquet type: ${error.message.split('\n', 1)[0]}. ${advice}`,
        );
      });
    }),
  );
}

async function* arrow(reader: ResultReader, result: StoredResult, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  // Arrow takes longer to load than the rest of the coordinator together.
  const { arrowDownload } = await import('./arrow/arrow-download.js');
  yield* arrowDownload(reader, result, signal);
}

/** No engine is held while the bytes go out, however slowly the client takes them. */
async function* sendFile(reader: ResultReader, make: (path: string) => Promise<void>): AsyncGenerator<Uint8Array> {
  const path = join(reader.scratch, randomUUID());
  try {
    await make(path);
    yield* createReadStream(path, { highWaterMark: SEND_BUFFER_BYTES }) as AsyncIterable<Buffer>;
  } finally {
    await rm(path, { force: true });
  }
}
