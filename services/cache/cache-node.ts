import { unique } from '../../lib/basics/collections.js';
import type { Range } from '../../lib/basics/ranges.js';
import { type BytesBySource, categoryOfKey, noBytes } from '../../lib/cache/blocks.js';
import type { CachedFile, CategoryReport } from '../../lib/cache/cache-tier.js';
import type { Pace } from '../../lib/cache/origin-pace.js';
import type { Answer } from '../../lib/cache/wire.js';
import type { Admission } from './admission/admission.js';
import { requestFor, type Slot } from './block-request.js';
import { Filler } from './filler.js';
import type { Detour } from './flash-line.js';
import type { OriginReads } from './origin-reads.js';
import type { PreviousOwners } from './previous-owners.js';
import type { BlockStore } from './store/block-store.js';
import { StoreReads } from './store-reads.js';
import { NO_READS, type Traffic } from './traffic.js';

interface NodeParts {
  readonly store: BlockStore;
  readonly admission: Admission;
  readonly origin: OriginReads;
  readonly traffic: Traffic;
  readonly previousOwners?: PreviousOwners;
  readonly adapts: boolean;
  readonly stuckMs?: number;
}

/** What a node does with an open store. Passes are its caller's to check. */
export class CacheNode {
  private readonly reads: StoreReads;
  private readonly filler: Filler;

  constructor(private readonly parts: NodeParts) {
    this.reads = new StoreReads(parts.store, parts.stuckMs);
    this.filler = new Filler(parts.store, parts.origin, parts.previousOwners);
  }

  /** Gives nothing for a block that the caller is to read itself. `pace` is that of the caller's own reads of the origin. */
  async read(file: CachedFile, blocks: readonly Range[], pace: Pace | undefined, signal: AbortSignal): Promise<Answer> {
    const { store, admission, traffic, origin, adapts } = this.parts;
    const request = requestFor(file, blocks);
    const { slots, category } = request;
    const now = Date.now();
    for (const slot of slots) slot.isWanted = admission.onRead(slot.key, category, now);
    const misses = slots.filter(({ key }) => !store.locate(key));
    // A caller turns to the origin only when it has the answer, so it must not have waited for a fetch of ours first.
    const mayDivert = adapts && !misses.some(({ isWanted }) => isWanted);
    const detour = mayDivert ? { pace: pace ?? origin.paces.of(file.file.location, performance.now()) } : undefined;
    const hits = slots.filter(({ key }) => store.locate(key));
    await Promise.all([
      this.filler.fill(request, misses, signal),
      this.readStore(hits, signal, detour).then((lost) => this.filler.fill(request, lost, signal)),
    ]);
    for (const { key, got, isDiverted } of slots)
      traffic.countRead(category, key.length, isDiverted ? 'diverted' : got?.source);
    return slots.map(({ got }) => got);
  }

  /** For the blocks' new owner. It fetches nothing, and is no read to the admission policy. */
  async peek(file: CachedFile, blocks: readonly Range[], signal: AbortSignal): Promise<Answer> {
    const { slots } = requestFor(file, blocks);
    await this.readStore(slots, signal);
    for (const { got } of slots) if (got) this.parts.traffic.countLent(got.bytes.length);
    return slots.map(({ got }) => got);
  }

  async load(file: CachedFile, blocks: readonly Range[], signal: AbortSignal): Promise<BytesBySource> {
    const request = requestFor(file, blocks);
    // Reading what is there already proves that it is sound, and counts as its use.
    await this.readStore(request.slots, signal);
    await this.filler.load(request, signal);
    const total = noBytes();
    for (const { got } of request.slots) if (got) total[got.source] += got.bytes.length;
    return total;
  }

  offer(file: CachedFile, blocks: readonly Range[], contents: Answer): void {
    const { slots, category } = requestFor(file, blocks);
    const now = Date.now();
    for (const [index, { key }] of slots.entries()) {
      const got = contents[index];
      if (got?.bytes.length === key.length && this.parts.admission.onWrite(key, category, now))
        this.parts.store.admit(key, category, got.bytes, got.checksum);
    }
  }

  forget(file: CachedFile): void {
    this.filler.forget(requestFor(file, []).object);
  }

  report(): CategoryReport[] {
    const { store, admission, traffic } = this.parts;
    const usage = store.usage();
    return unique([...usage.keys(), ...traffic.categories.keys()]).map((category) => ({
      ...categoryOfKey(category),
      ...(usage.get(category) ?? { memoryBytes: 0, flashBytes: 0, blocks: 0 }),
      ...(traffic.categories.peek(category) ?? NO_READS),
      policy: admission.policyOf(category),
    }));
  }

  /** Returns those that it could not read. Its flash hits take the detour all or none, so that the caller waits once. */
  private async readStore(slots: readonly Slot[], signal: AbortSignal, detour?: Detour): Promise<Slot[]> {
    const { store } = this.parts;
    const keys = slots.map(({ key }) => key);
    const answer = await this.reads.read(keys, signal, detour);
    if (!answer) {
      for (const slot of slots) slot.isDiverted = store.locate(slot.key) === 'flash';
      for (const { key } of slots) store.touch(key);
      const rest = slots.filter(({ isDiverted }) => !isDiverted);
      return this.readStore(rest, signal);
    }
    slots.forEach((slot, index) => (slot.got = answer[index]));
    return slots.filter(({ got }) => !got);
  }
}
