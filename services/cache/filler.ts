import { present } from '../../lib/basics/collections.js';
import type { Range } from '../../lib/basics/ranges.js';
import type { Answer } from '../../lib/cache/wire.js';
import { NunatakError } from '../../lib/errors.js';
import type { BlockRequest, Slot } from './block-request.js';
import { withDeadline } from './deadline.js';
import type { OriginReads } from './origin-reads.js';
import type { PreviousOwners } from './previous-owners.js';
import { SharedFetches } from './shared-fetches.js';
import type { BlockStore } from './store/block-store.js';

const [FILL_MS, LOAD_MS] = [30_000, 120_000];

/** Gets the blocks that a node lacks, from their previous owner or else the origin, and puts them in its store. */
export class Filler {
  private readonly fetches = new SharedFetches();
  /** Those whose file has not been forgotten since they began. The others may bring bytes from before it was mended. */
  private readonly current = new Set<{ readonly object: string }>();

  constructor(
    private readonly store: BlockStore,
    private readonly origin: OriginReads,
    private readonly previousOwners?: PreviousOwners,
  ) {}

  /** Flash is written behind. It rejects only when `signal` aborts. */
  async fill(request: BlockRequest, slots: readonly Slot[], signal: AbortSignal): Promise<void> {
    if (slots.length === 0) return;
    try {
      const what = `Fetching ${request.file.file.location}`;
      if (!(await withDeadline(FILL_MS, what, signal, (stop) => this.fetch(request, slots, stop)))) return;
    } catch {
      // The caller meets the same failure itself, if it is the origin's, and knows better what to say of it.
      return signal.throwIfAborted();
    }
    // What a peer had has earned its place once already.
    for (const { key, got, isWanted } of slots)
      if (got && (isWanted || got.source === 'peer')) this.store.admit(key, request.category, got.bytes, got.checksum);
  }

  /** Fetches the blocks that have not been got, and resolves when all are on flash. */
  load(request: BlockRequest, signal: AbortSignal): Promise<void> {
    const { location } = request.file.file;
    return withDeadline(LOAD_MS, `Loading ${location}`, signal, async (stop) => {
      const lacking = request.slots.filter(({ got }) => !got);
      for (const slot of lacking) slot.isWanted = true;
      if (!(await this.fetch(request, lacking, stop)))
        throw new NunatakError('UNAVAILABLE', `${location} was found to be corrupt while it was being loaded`);
      const writes = request.slots.map(async ({ key, got }) => {
        const { bytes, checksum, source } = present(got, 'a block');
        if (source !== 'flash') await this.store.admitDurably(key, request.category, bytes, checksum, stop);
      });
      await Promise.all(writes);
    });
  }

  forget(object: string): void {
    for (const fetch of this.current) if (fetch.object === object) this.current.delete(fetch);
    this.fetches.forget(object);
    this.store.forget(object);
  }

  /** Says whether what it got may be kept. */
  private async fetch({ file, object }: BlockRequest, slots: readonly Slot[], signal: AbortSignal): Promise<boolean> {
    const wanted = new Set(slots.filter(({ isWanted }) => isWanted).map(({ block }) => block));
    const run = async (blocks: readonly Range[], stop: AbortSignal): Promise<Answer> => {
      const lent = (await this.previousOwners?.ask(file, blocks, stop)) ?? [];
      const rest = blocks.filter((_, index) => !lent[index]);
      if (!rest.some((block) => wanted.has(block))) return lent;
      // The unwanted come along, or the caller would begin its requests for them only when ours had ended.
      const fetched = (await this.origin.read(file, rest, stop)).values();
      return blocks.map((_, index) => lent[index] ?? fetched.next().value);
    };
    const blocks = slots.map(({ block }) => block);
    const fetch = { object, blocks, insistsOn: (block: Range) => wanted.has(block), run };
    this.current.add(fetch);
    try {
      const answer = await this.fetches.get(fetch, signal);
      slots.forEach((slot, index) => (slot.got = answer[index]));
      return this.current.has(fetch);
    } finally {
      this.current.delete(fetch);
    }
  }
}
