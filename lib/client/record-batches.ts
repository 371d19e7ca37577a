import { type RecordBatch, RecordBatchReader } from 'apache-arrow';
import { messageOf, NunatakError } from '../errors.js';

/** Decodes an Arrow IPC stream, and gives its columns these names: a `RecordBatch` mixes up columns that share one. */
export async function* recordBatches(
  bytes: AsyncIterable<Uint8Array>,
  names: readonly string[],
): AsyncGenerator<RecordBatch> {
  let failure: unknown;
  // Arrow's reader would take a failure of its source for the end of the stream, or report it in its own words.
  async function* watched(): AsyncGenerator<Uint8Array> {
    try {
      yield* bytes;
    } catch (error) {
      failure = error;
    }
  }
  try {
    const reader = await (await RecordBatchReader.from(watched())).open();
    const { fields } = reader.schema;
    fields.forEach((field, at) => (fields[at] = field.clone({ name: names[at] })));
    yield* reader;
  } catch (error) {
    failure ??= new NunatakError('UNAVAILABLE', `The result is incomplete: ${messageOf(error)}`, { cause: error });
  }
  if (failure) throw failure as Error;
}
