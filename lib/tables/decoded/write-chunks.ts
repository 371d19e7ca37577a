/** Does one job: decodes some columns of a stripe, and adds them to a Parquet file that other threads are adding to. */
import { closeSync, openSync, readSync, writeSync } from 'node:fs';
import { present, sum } from '../../basics/collections.js';
import type { AvroJob } from '../../formats/avro/data-file.js';
import type { Batches, Job, ReadNow } from '../../formats/columns/decodable.js';
import { Allowance, FileFault } from '../../formats/columns/faults.js';
import { encodeChunk } from '../../formats/columns/parquet-chunk.js';
import type { ChunkPlace } from '../../formats/columns/parquet-metadata.js';
import { shred } from '../../formats/columns/shred.js';
import { decodeOrc } from '../../formats/orc/decode.js';
import type { OrcJob } from '../../formats/orc/stripe-streams.js';

const TOO_LARGE =
  "has a stripe that decodes to more than a leaf's mirror holds. Raise --mirror-size, or read fewer columns.";

export interface Order {
  readonly job: Job;
  /** A local file that has the job's ranges. */
  readonly source: string;
  readonly target: string;
  /** Shared. Its one number is where the target's unclaimed room begins. */
  readonly end: BigInt64Array;
  /** The target may not grow past it. */
  readonly mostBytes: number;
}

/** For each of the job's columns, for each row group, where its leaves are. */
export type WrittenChunks = ChunkPlace[][][];

export async function writeChunks({ job, source, target, end, mostBytes }: Order): Promise<WrittenChunks> {
  const written: WrittenChunks = job.columns.map(() => []);
  const descriptors: number[] = [];
  try {
    descriptors.push(openSync(source, 'r'));
    descriptors.push(openSync(target, 'r+'));
    const [input = -1, output = -1] = descriptors;
    for await (const { rows, vectors } of await batchesOf(job, readerOf(input))) {
      for (const [at, { column }] of job.columns.entries()) {
        const places: ChunkPlace[] = [];
        for (const leaf of shred(column, present(vectors[at], 'a vector'), rows, new Allowance())) {
          const { parts, ...chunk } = encodeChunk(leaf);
          const length = sum(parts, (part) => part.length);
          const offset = Number(Atomics.add(end, 0, BigInt(length)));
          if (offset + length > mostBytes) throw new FileFault(TOO_LARGE, 'LIMIT_EXCEEDED');
          writeAll(output, parts, offset);
          places.push({ ...chunk, offset, length, values: leaf.count });
        }
        written[at]?.push(places);
      }
    }
    return written;
  } finally {
    descriptors.forEach((descriptor) => closeSync(descriptor));
  }
}

async function batchesOf(job: Job, read: ReadNow): Promise<Batches> {
  if (job.format === 'orc') return decodeOrc(job as OrcJob, read);
  return (await import('../../formats/avro/decode.js')).decodeAvro(job as AvroJob, read);
}

function readerOf(descriptor: number): ReadNow {
  let buffer = Buffer.alloc(0);
  return (offset, length) => {
    if (buffer.length < length) buffer = Buffer.alloc(length);
    for (let done = 0; done < length;) {
      const count = readSync(descriptor, buffer, done, length - done, offset + done);
      if (count === 0) throw new FileFault('is cut short');
      done += count;
    }
    return buffer.subarray(0, length);
  };
}

function writeAll(descriptor: number, parts: readonly Uint8Array[], start: number): void {
  let offset = start;
  for (const part of parts) {
    for (let done = 0; done < part.length;)
      done += writeSync(descriptor, part, done, part.length - done, offset + done);
    offset += part.length;
  }
}
