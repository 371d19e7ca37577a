import { abortable } from '../../lib/basics/abortable.js';
import type { Range } from '../../lib/basics/ranges.js';
import { within } from '../../lib/basics/within.js';
import type { BytesBySource } from '../../lib/cache/blocks.js';
import type { CachedFile, CacheTier, CategoryReport, Served } from '../../lib/cache/cache-tier.js';
import { OriginPaces } from '../../lib/cache/origin-pace.js';
import { checkedAtOrigin, flawIn } from '../../lib/cache/wire.js';
import type { CacheNode } from './cache-node.js';

/** A large store takes a while to open, and reads go to the origin meanwhile. */
const OPENING_MS = 5000;

/** A node in the caller's own process, which so needs no passes. The bytes that it gives must not be changed. */
export class LocalTier implements CacheTier {
  readonly hasNodes = true;
  private readonly paces = new OriginPaces();
  private opening?: Promise<unknown>;
  private opened?: CacheNode;

  constructor(
    private readonly id: string,
    private readonly open: () => Promise<CacheNode>,
  ) {}

  async read(file: CachedFile, blocks: readonly Range[], signal: AbortSignal): Promise<(Served | undefined)[]> {
    const node = flawIn(file, blocks) ? undefined : await this.node(signal);
    const pace = this.paces.of(file.file.location, performance.now());
    return node ? node.read(file, blocks, pace, signal) : blocks.map(() => undefined);
  }

  async load(file: CachedFile, blocks: readonly Range[], signal: AbortSignal): Promise<BytesBySource> {
    return (await abortable(this.open(), signal)).load(file, blocks, signal);
  }

  async offer(
    file: CachedFile,
    blocks: readonly Range[],
    contents: readonly Uint8Array[],
    signal: AbortSignal,
  ): Promise<void> {
    const node = flawIn(file, blocks) ? undefined : await this.node(signal);
    // They are copied, since the writer may use its memory again.
    const checked = contents.map((each) => checkedAtOrigin(Buffer.from(each)));
    node?.offer(file, blocks, checked);
  }

  async forget(file: CachedFile): Promise<void> {
    if (!flawIn(file, [])) (await this.open().catch(() => undefined))?.forget(file);
  }

  noteOriginRead(location: string, bytes: number, ms: number): void {
    this.paces.note(location, bytes, ms, performance.now());
  }

  async report(signal: AbortSignal): Promise<{ node: string; categories: CategoryReport[] }[]> {
    const node = await this.node(signal);
    return node ? [{ node: this.id, categories: node.report() }] : [];
  }

  /** After this it serves nothing. */
  close(): void {
    [this.opening, this.opened] = [Promise.resolve(), undefined];
  }

  private async node(signal: AbortSignal): Promise<CacheNode | undefined> {
    this.opening ??= within(
      OPENING_MS,
      this.open().then(
        (node) => (this.opened = node),
        () => undefined,
      ),
    );
    if (!this.opened) await abortable(this.opening, signal);
    signal.throwIfAborted();
    return this.opened;
  }
}
