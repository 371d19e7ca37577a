/** Reads a whole ORC file of metadata, such as a manifest, into plain values. */
import { present } from '../../basics/collections.js';
import { formatSize } from '../../basics/sizes.js';
import { isSliceOver, nextSlice } from '../../basics/time-slices.js';
import { LIMITS } from '../../limits.js';
import { FileFault, naming } from '../columns/faults.js';
import { memoryOfValues, valuesOf } from '../columns/values.js';
import { decodeOrc } from './decode.js';
import { openOrc } from './orc-file.js';

/** Few enough to take about a millisecond. */
const STEP_ROWS = 256;
/** They are decoded at one go, on the thread that answers requests. */
const STEP_BYTES = 64 * 1024 * 1024;

/** Names the file as `what` in any fault. The values are those of `valuesOf`. */
export function readOrcRecords(what: string, bytes: Buffer, signal?: AbortSignal): Promise<Record<string, unknown>[]> {
  return recordsOf(bytes, signal).catch(naming(what));
}

async function recordsOf(bytes: Buffer, signal?: AbortSignal): Promise<Record<string, unknown>[]> {
  const readNow = (offset: number, length: number): Buffer => bytes.subarray(offset, offset + length);
  const read = (offset: number, length: number): Promise<Buffer> => Promise.resolve(readNow(offset, length));
  const file = await openOrc({ size: bytes.length, read, isOfTableFormat: true }, bytes);
  const records: Record<string, unknown>[] = [];
  let memory = 0;
  for (const [index, { rows }] of file.stripes.entries()) {
    const first = records.length;
    if (first + rows > LIMITS.manifestEntries)
      throw new FileFault(`has more than ${LIMITS.manifestEntries} entries`, 'LIMIT_EXCEEDED');
    for (const job of await file.jobsFor(index, [...file.columns.keys()], read)) {
      const [{ column }] = job.columns;
      let next = first;
      for await (const batch of decodeOrc({ ...job, groupRows: STEP_ROWS, batchBytes: STEP_BYTES }, readNow)) {
        if (isSliceOver()) await nextSlice(signal);
        const vector = present(batch.vectors[0], 'a vector');
        if ((memory += memoryOfValues(column, vector, batch.rows)) > LIMITS.decodedBatchBytes)
          throw new FileFault(`unpacks to more than ${formatSize(LIMITS.decodedBatchBytes)}`, 'LIMIT_EXCEEDED');
        for (const value of valuesOf(column, vector, batch.rows)) (records[next++] ??= {})[column.name] = value;
      }
    }
  }
  return records;
}
