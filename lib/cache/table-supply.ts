import { present, sum } from '../basics/collections.js';
import { type Range, totalLength } from '../basics/ranges.js';
import type { Grant } from '../protocol/task-spec.js';
import { isRemote } from '../storage/locations.js';
import { type RangeReader, readMerged, spansOf } from '../storage/merged-reads.js';
import type { FileRef } from '../storage/object-store.js';
import type { Supply } from '../storage/supply.js';
import { addBytes, type BlockKind, type CachedTable, noBytes } from './blocks.js';
import type { CachedFile, CacheTier } from './cache-tier.js';
import { timed } from './origin-pace.js';

/** A reader's way into the cache tier, for one table. */
interface CacheAccess {
  readonly tier: CacheTier;
  readonly table: CachedTable;
  passFor(location: string): string | undefined;
}

/** Gets the blocks of one table's files from the cache tier, or else from their store, and counts where they came from. */
export class TableSupply {
  /** The origin's include the gaps that were fetched between blocks. */
  readonly bytes = noBytes();
  /** Of the blocks alone. */
  suppliedBytes = 0;

  constructor(
    private readonly store: RangeReader,
    private readonly grant?: Grant,
    private readonly cache?: CacheAccess,
  ) {}

  of(kind: BlockKind): Supply {
    return {
      scope: this.grant?.vendor.id,
      fetch: (file, blocks, signal) => this.fetch(kind, file, blocks, signal),
      forget: (file) => void this.tierFor(file)?.forget(this.cached(kind, file)),
    };
  }

  /** Has the tier keep the blocks, and fetches nothing itself. */
  async load(kind: BlockKind, file: FileRef, blocks: readonly Range[], signal: AbortSignal): Promise<void> {
    const { tier } = present(this.cache, 'a cache tier');
    addBytes(this.bytes, await tier.load(this.cached(kind, file), blocks, signal));
  }

  private async fetch(
    kind: BlockKind,
    file: FileRef,
    blocks: readonly Range[],
    signal: AbortSignal,
  ): Promise<Buffer[]> {
    const tier = this.tierFor(file);
    const store = tier ? timed(this.store, (...read) => tier.noteOriginRead?.(...read)) : this.store;
    const served = (await tier?.read(this.cached(kind, file), blocks, signal)) ?? [];
    const rest = blocks.filter((_, index) => !served[index]);
    const fetched = (await readMerged(store, file, rest, signal)).values();
    const all = blocks.map((_, index) => served[index]?.bytes ?? present(fetched.next().value, 'a block'));
    if (!isRemote(file.location)) return all;
    for (const block of served) if (block) this.bytes[block.source] += block.bytes.length;
    this.bytes.origin += totalLength(spansOf(rest));
    this.suppliedBytes += sum(all, ({ length }) => length);
    return all;
  }

  private tierFor({ location }: FileRef): CacheTier | undefined {
    return isRemote(location) && this.cache?.tier.hasNodes ? this.cache.tier : undefined;
  }

  private cached(kind: BlockKind, file: FileRef): CachedFile {
    const cache = present(this.cache, 'a cache tier');
    return { file, category: { table: cache.table, kind }, grant: this.grant, pass: cache.passFor(file.location) };
  }
}
