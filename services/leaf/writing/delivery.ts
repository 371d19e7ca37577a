import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { allOrNone } from '../../../lib/basics/all-or-none.js';
import { lengthOf, type Range } from '../../../lib/basics/ranges.js';
import { batchesOf } from '../../../lib/cache/batches.js';
import { type BlockKind, blocksOf } from '../../../lib/cache/blocks.js';
import type { CacheTier } from '../../../lib/cache/cache-tier.js';
import { fileNameOf, LEFTOVERS, locationOf, REPORT, type Sink } from '../../../lib/protocol/sink.js';
import type { Grant } from '../../../lib/protocol/task-spec.js';
import { isRemote } from '../../../lib/storage/locations.js';
import type { WritableStore } from '../../../lib/storage/writable-store.js';
import { readFooterBytes } from '../../../lib/tables/parquet/footer-bytes.js';
import type { WrittenFile } from '../../../lib/tables/iceberg/writing/written-file.js';
import { layoutOf } from '../../../lib/tables/parquet/layout.js';
import type { Written } from '../task-sql.js';
import { readingFile } from './local-file.js';
import type { Output } from './write-rows.js';

const CONCURRENT_UPLOADS = 8;
const REMOVAL_MS = 30_000;

/** Takes one attempt's files to the table's folder, under names that no other attempt has. */
export class Delivery {
  private readonly attempt = randomUUID();
  private readonly begun: string[] = [];

  constructor(
    private readonly sink: Sink & { readonly grant?: Grant },
    private readonly store: WritableStore,
    private readonly cache?: CacheTier,
  ) {}

  /** Returns the task's parts, which it writes in `folder`. */
  async send({ files, leftovers, rows }: Output, folder: string, signal: AbortSignal): Promise<Written[]> {
    const { layout, job, tag } = this.sink;
    const limit = pLimit(CONCURRENT_UPLOADS);
    const entries = await allOrNone([...files.entries()], signal, ([number, { path, entry }], stop) =>
      limit(async (): Promise<WrittenFile> => {
        stop.throwIfAborted();
        const name = fileNameOf(job, this.attempt, number, entry.content === 'data' ? tag : 'deletes');
        const named = { ...entry, path: layout.dataFolder.recorded + name };
        const location = locationOf(layout, named.path);
        this.begun.push(location);
        await this.store.upload(location, path, stop);
        await this.offer(path, location, entry, stop);
        return named;
      }),
    );
    const parts = leftovers.map((draft) => ({ ...draft, partition: LEFTOVERS }));
    if (entries.length === 0) return parts;
    const [path, report] = [join(folder, 'report'), Buffer.from(JSON.stringify(entries))];
    await writeFile(path, report);
    return [{ path, partition: REPORT, length: report.length, rows }, ...parts];
  }

  /** For an attempt that will be reported as failed. What it cannot remove is left to VACUUM. */
  undo(): Promise<void> {
    return this.store.remove(this.begun, AbortSignal.timeout(REMOVAL_MS));
  }

  /** The blocks are those that a reader will ask for, since the cache knows a block by its exact range. */
  private async offer(path: string, location: string, { content }: WrittenFile, signal: AbortSignal): Promise<void> {
    const { cache, sink } = this;
    if (!cache?.hasNodes || !isRemote(location)) return;
    await readingFile(path, async (read, size) => {
      const tail: Range[] = [];
      const footer = await readFooterBytes(location, size, (offset, length) => {
        tail.push([offset, offset + length]);
        return read(offset, length);
      });
      const chunks = layoutOf(location, size, footer).rowGroups.flatMap((group) => group.chunks);
      const structures: [BlockKind, Range[]][] = [
        ['footer', tail],
        ['data', chunks.flatMap(({ pages }) => pages)],
      ];
      for (const [kind, ranges] of structures) {
        const category = { table: sink.table, kind: content === 'data' ? kind : ('deletes' as const) };
        const file = { location, size, tableId: sink.layout.tableId };
        for (const blocks of batchesOf(blocksOf(ranges))) {
          const bytes = await Promise.all(blocks.map((block) => read(block[0], lengthOf(block))));
          await cache.offer({ file, category, grant: sink.grant, pass: sink.pass }, blocks, bytes, signal);
        }
      }
    });
  }
}
