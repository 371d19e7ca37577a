import type { DuckDBDataChunk, DuckDBType } from '@duckdb/node-api';
import duckdb from '@duckdb/node-bindings';
import { encodeVector, fieldOf } from './encoder.js';
import { endOfStream, recordBatchMessage, schemaMessage } from './ipc-message.js';
import { selectAll } from './selection.js';
import { encoderFor } from './type-mapping.js';

/**
 * Encodes a result as an Arrow IPC stream: the schema, one record batch for each chunk, and the end marker. Bytes in
 * place of a chunk are a batch that is encoded already.
 *
 * A chunk is read only when its batch is asked for, and the bytes that are yielded share no memory with DuckDB.
 * A value that its Arrow type cannot hold throws `UNSUPPORTED`. Arrow readers accept a stream that stops between two
 * messages, so the caller must pass a failure on by other means, such as aborting the response.
 */
export async function* arrowStream(
  columns: readonly { name: string; type: DuckDBType }[],
  chunks: AsyncIterable<DuckDBDataChunk | Uint8Array>,
): AsyncGenerator<Uint8Array> {
  const encoders = columns.map(({ name, type }) => ({ name, encoder: encoderFor(type, name) }));
  yield schemaMessage(encoders.map(({ name, encoder }) => fieldOf(name, encoder)));
  for await (const chunk of chunks) {
    if (chunk instanceof Uint8Array) yield chunk;
    if (chunk instanceof Uint8Array || chunk.rowCount === 0) continue;
    const selection = selectAll(chunk.rowCount);
    const arrays = encoders.map(({ encoder }, index) =>
      encodeVector(encoder, duckdb.data_chunk_get_vector(chunk.chunk, index), selection),
    );
    // Vectors do not keep their chunk from being collected, so it must still be in use after they are read.
    yield recordBatchMessage(chunk.rowCount, arrays);
  }
  yield endOfStream();
}
