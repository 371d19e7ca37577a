/**
 * The stripes of ORC and Avro files that a leaf has decoded. Each is a Parquet file in the mirror, which has the whole schema
 * and the chunks of the columns that have been asked for. One that lacks a column is copied and added to.
 */
import { constants, copyFile, mkdir, open, writeFile } from 'node:fs/promises';
import { abortable } from '../../lib/basics/abortable.js';
import { allOrNone } from '../../lib/basics/all-or-none.js';
import { present, sum } from '../../lib/basics/collections.js';
import type { Range } from '../../lib/basics/ranges.js';
import { hasErrorCode, unreadable } from '../../lib/errors.js';
import { type FileSource, type Job, rowsOfGroups } from '../../lib/formats/columns/decodable.js';
import { naming } from '../../lib/formats/columns/faults.js';
import type { ChunkPlace } from '../../lib/formats/columns/parquet-metadata.js';
import { PARQUET_MAGIC, trailerOf } from '../../lib/formats/parquet-format.js';
import { isRemote } from '../../lib/storage/locations.js';
import { diskFault, type MirrorCopy } from '../../lib/storage/mirror-copy.js';
import { cannotKeep, type Mirror, type MirrorNeed } from '../../lib/storage/mirror.js';
import type { FileRef } from '../../lib/storage/object-store.js';
import { Decoders } from '../../lib/tables/decoded/decoders.js';
import type { DecodedFile } from '../../lib/tables/decoded/open-data-file.js';
import type { InputSupply } from './input-supply.js';

/** Some columns of one stripe. */
export interface StripeNeed {
  /** The same exactly for the same values. */
  readonly key: string;
  readonly input: InputSupply;
  readonly file: FileRef;
  readonly decoded: DecodedFile;
  readonly index: number;
  readonly columns: readonly number[];
  /** For the file's metadata. */
  readonly read: FileSource['read'];
}

interface Contents {
  /** By the column's position. `chunks` has the leaves of each row group, and `ranges` is what they were decoded from. */
  readonly columns: ReadonlyMap<
    number,
    { readonly chunks: readonly ChunkPlace[][]; readonly ranges: readonly Range[] }
  >;
  /** Where its footer begins. */
  readonly end: number;
}

export class DecodedStripes {
  private readonly decoders: Decoders;
  private readonly contents = new WeakMap<MirrorCopy, Contents>();
  /** By key. Each settles when that stripe's next copy is kept or given up. */
  private readonly making = new Map<string, Promise<unknown>>();

  constructor(
    private readonly mirror: Mirror,
    readonly threads: number,
  ) {
    this.decoders = new Decoders(threads);
  }

  /** A copy that has the columns, pinned until `release`. Tasks that want one stripe take turns, and share what they can. */
  async hold(need: StripeNeed, signal: AbortSignal): Promise<MirrorCopy> {
    const { key, input, file } = need;
    while (this.making.has(key) && this.lacking(need)) await abortable(present(this.making.get(key), 'work'), signal);
    const lacking = this.lacking(need);
    const earlier = this.mirror.made.find(key);
    if (earlier) this.mirror.made.pin(earlier);
    let copy = earlier;
    if (lacking) {
      const work = this.make(need, lacking, earlier, signal).finally(() => {
        this.making.delete(key);
        if (earlier) this.release(earlier);
      });
      this.making.set(
        key,
        work.catch(() => undefined),
      );
      copy = await work;
    }
    const { columns } = present(copy && this.contents.get(copy), 'a decoded stripe');
    for (const position of need.columns) input.need(file, columns.get(position)?.ranges ?? []);
    return present(copy, 'a copy');
  }

  /** What a held copy would take without the columns that only other tasks have wanted. */
  bytesOf(copy: MirrorCopy, wanted: readonly number[]): number {
    const { columns } = present(this.contents.get(copy), 'a decoded stripe');
    const own = new Set(wanted);
    const others = [...columns].flatMap(([position, { chunks }]) => (own.has(position) ? [] : chunks.flat()));
    return copy.diskBytes - sum(others, ({ length }) => length);
  }

  release(copy: MirrorCopy): void {
    this.mirror.made.release(copy);
  }

  /** What must be fetched to decode the columns that are not yet here. */
  async sourceOf(need: StripeNeed): Promise<MirrorNeed> {
    return rawNeedOf(need, await jobsOf(need, this.lacking(need) ?? []));
  }

  close(): void {
    this.decoders.close();
  }

  /** Nothing if a copy will do as it is. */
  private lacking({ key, columns }: StripeNeed): readonly number[] | undefined {
    const copy = this.mirror.made.find(key);
    const lacking = columns.filter((position) => !copy || !this.contents.get(copy)?.columns.has(position));
    return copy && lacking.length === 0 ? undefined : lacking;
  }

  private async make(
    need: StripeNeed,
    lacking: readonly number[],
    earlier: MirrorCopy | undefined,
    signal: AbortSignal,
  ): Promise<MirrorCopy> {
    const { file, decoded, index } = need;
    const jobs = await jobsOf(need, lacking);
    const base = earlier && this.contents.get(earlier);
    const columns = new Map(base?.columns);
    const end = new BigInt64Array(new SharedArrayBuffer(8)).fill(BigInt(base?.end ?? PARQUET_MAGIC.length));
    const mostBytes = Number(end[0]) + this.mirror.capacityBytes;
    const copy = this.mirror.made.begin(need.key);
    const decode = (source: string): Promise<unknown> =>
      allOrNone(jobs, signal, async (job, stop) => {
        const written = await this.decoders.run({ job, source, target: copy.path, end, mostBytes }, stop);
        for (const [at, { position }] of job.columns.entries())
          columns.set(position, { chunks: present(written[at], 'a column'), ranges: job.ranges });
      });
    try {
      await mkdir(this.mirror.directory, { recursive: true, mode: 0o700 });
      if (earlier) await copyFile(earlier.path, copy.path, constants.COPYFILE_FICLONE);
      else await writeFile(copy.path, PARQUET_MAGIC);
      if (!isRemote(file.location)) await decode(file.location).catch(unreadable(file.location));
      else await this.mirror.hold([rawNeedOf(need, jobs)], signal, ([source = '']) => decode(source));
      const contents = { columns, end: Number(end[0]) };
      const rows = rowsOfGroups(present(decoded.stripes[index], 'a stripe'));
      this.contents.set(copy, contents);
      this.mirror.made.keep(copy, await finish(copy.path, decoded, rows, contents));
      return copy;
    } catch (error) {
      this.release(copy);
      if (!hasErrorCode(error, 'ENOSPC', 'EDQUOT', 'ENOENT', 'EIO')) return naming(file.location)(error);
      this.mirror.made.forget(need.key);
      throw cannotKeep(file, diskFault(error));
    }
  }
}

export function jobsOf({ decoded, index, read, file }: StripeNeed, columns: readonly number[]): Promise<Job[]> {
  return columns.length === 0
    ? Promise.resolve([])
    : decoded.jobsFor(index, columns, read).catch(naming(file.location));
}

function rawNeedOf({ input, file }: StripeNeed, jobs: readonly Job[]): MirrorNeed {
  return { supply: input.of(file, 'data'), file, ranges: jobs.flatMap(({ ranges }) => ranges) };
}

/** Writes the footer, and gives the file's size. */
async function finish(path: string, decoded: DecodedFile, rows: number[], { columns, end }: Contents): Promise<number> {
  const { footerBytes } = await import('../../lib/formats/columns/parquet-metadata.js');
  const footer = footerBytes(
    decoded.columns,
    rows.map((count, group) => ({ rows: count, chunksOf: (position) => columns.get(position)?.chunks[group] })),
  );
  const tail = Buffer.concat([footer, trailerOf(footer)]);
  const file = await open(path, 'a');
  try {
    await file.truncate(end);
    await file.appendFile(tail);
  } finally {
    await file.close();
  }
  return end + tail.length;
}
