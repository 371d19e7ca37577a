import type { Logger } from 'pino';
import { allOrNone } from '../basics/all-or-none.js';
import { present } from '../basics/collections.js';
import type { Range } from '../basics/ranges.js';
import { messageOf, NunatakError } from '../errors.js';
import type { Bus } from '../protocol/bus.js';
import { addBytes, type BytesBySource, noBytes } from './blocks.js';
import { type HttpCacheClient, NodeFault } from './cache-client.js';
import type { CachedFile, CacheTier, CategoryReport, Served } from './cache-tier.js';
import { OriginPaces } from './origin-pace.js';
import { type Member, ranked, Roster, type Share, sharesOf } from './roster.js';

const BETWEEN_WARNINGS_MS = 10_000;

/** The cache nodes of a cluster. Each segment of a file goes to the first in its rank that is staying and has not failed. */
export class ShardedTier implements CacheTier {
  private readonly roster: Roster;
  private readonly paces = new OriginPaces();
  private warnedAt = -Infinity;

  /** `log` hears of the failures that cost only time, which nothing else would show. */
  constructor(
    bus: Bus,
    private readonly client: HttpCacheClient,
    private readonly log?: Logger,
  ) {
    this.roster = new Roster(bus);
  }

  get hasNodes(): boolean {
    return this.roster.members.some(({ isDraining }) => !isDraining);
  }

  async read(file: CachedFile, blocks: readonly Range[], signal: AbortSignal): Promise<(Served | undefined)[]> {
    const served = blocks.map((): Served | undefined => undefined);
    const pace = this.paces.of(file.file.location, performance.now());
    await this.tryOwners(file, blocks, signal, async (node, share) => {
      const answer = await this.client.read(node, file, { blocks: share.blocks, pace }, signal);
      share.positions.forEach((position, index) => (served[position] = answer[index]));
    });
    return served;
  }

  async load(file: CachedFile, blocks: readonly Range[], signal: AbortSignal): Promise<BytesBySource> {
    const total = noBytes();
    await allOrNone(sharesOf(file, blocks), signal, async (share, stop) => {
      addBytes(total, await this.loadShare(file, share, stop));
    });
    return total;
  }

  offer(file: CachedFile, blocks: readonly Range[], bytes: readonly Uint8Array[], signal: AbortSignal): Promise<void> {
    return this.tryOwners(file, blocks, signal, (node, share) => {
      const contents = share.positions.map((position) => present(bytes[position], 'the bytes of a block'));
      return this.client.offer(node, file, share.blocks, contents, signal);
    });
  }

  async forget(file: CachedFile): Promise<void> {
    await Promise.all(
      this.roster.members.map((member) => this.attempt(member, (node) => this.client.forget(node, file))),
    );
  }

  noteOriginRead(location: string, bytes: number, ms: number): void {
    this.paces.note(location, bytes, ms, performance.now());
  }

  async report(signal: AbortSignal): Promise<{ node: string; categories: CategoryReport[] }[]> {
    const reports = this.roster.usable.map(async (member) => {
      const categories = await this.attempt(member, (node) => this.client.report(node, signal), signal);
      return categories ? [{ node: member.id, categories }] : [];
    });
    return (await Promise.all(reports)).flat();
  }

  /** The client stays open. */
  close(): void {
    this.roster.close();
  }

  private ownersOf({ key }: Share): Member[] {
    const staying = this.roster.usable.filter(({ isDraining }) => !isDraining);
    return ranked(staying, key);
  }

  private async loadShare(file: CachedFile, share: Share, signal: AbortSignal): Promise<BytesBySource> {
    let failure = new NunatakError('UNAVAILABLE', `No cache node is answering, so ${file.file.location} is not loaded`);
    for (const owner of this.ownersOf(share)) {
      try {
        return await this.roster.use(owner, (node) => this.client.load(node, file, share.blocks, signal));
      } catch (error) {
        if (!(error instanceof NodeFault)) throw error;
        failure = error;
      }
    }
    throw failure;
  }

  private async tryOwners(
    file: CachedFile,
    blocks: readonly Range[],
    signal: AbortSignal,
    call: (node: string, share: Share) => Promise<void>,
  ): Promise<void> {
    signal.throwIfAborted();
    const calls = sharesOf(file, blocks).map(async (share) => {
      const [owner] = this.ownersOf(share);
      if (owner) await this.attempt(owner, (node) => call(node, share), signal);
    });
    await Promise.all(calls);
  }

  /** Rejects only when `signal` aborts. */
  private async attempt<Result>(
    member: Member,
    call: (node: string) => Promise<Result>,
    signal?: AbortSignal,
  ): Promise<Result | undefined> {
    try {
      return await this.roster.use(member, call);
    } catch (error) {
      signal?.throwIfAborted();
      if (performance.now() - this.warnedAt < BETWEEN_WARNINGS_MS) return undefined;
      this.warnedAt = performance.now();
      this.log?.warn({ node: member.id, cause: messageOf(error) }, 'doing without a cache node');
      return undefined;
    }
  }
}
