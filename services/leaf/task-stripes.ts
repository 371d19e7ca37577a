import { symlink } from 'node:fs/promises';
import pLimit from 'p-limit';
import { allOrNone } from '../../lib/basics/all-or-none.js';
import { unique } from '../../lib/basics/collections.js';
import { formatSize } from '../../lib/basics/sizes.js';
import { NunatakError } from '../../lib/errors.js';
import { isRemote } from '../../lib/storage/locations.js';
import type { MirrorCopy } from '../../lib/storage/mirror-copy.js';
import type { Mirror } from '../../lib/storage/mirror.js';
import type { DecodedStripes, StripeNeed } from './decoded-stripes.js';

/** For each decoding thread, so that the next stripes are fetched while it works. */
const STRIPES_UNDER_WAY = 4;

/** The stripes of ORC and Avro files that one task reads. Its SQL names links, which lead to them once they are decoded. */
export class TaskStripes {
  private readonly needs = new Map<string, StripeNeed & { readonly link: string }>();

  constructor(
    private readonly stripes: DecodedStripes,
    private readonly mirror: Mirror,
  ) {}

  /** Gives the path to read it at, which is `link` unless another input has asked for the stripe. */
  add(need: StripeNeed, link: string): string {
    const earlier = this.needs.get(need.key);
    const merged = { ...need, link, ...earlier, columns: unique([...(earlier?.columns ?? []), ...need.columns]) };
    this.needs.set(need.key, merged);
    return merged.link;
  }

  /** `work` is told where each link leads. */
  async whileDecoded<T>(signal: AbortSignal, work: (copies: Map<string, string>) => Promise<T>): Promise<T> {
    const held = new Map<string, MirrorCopy>();
    const limit = pLimit(STRIPES_UNDER_WAY * this.stripes.threads);
    let bytes = 0;
    try {
      await allOrNone([...this.needs.values()], signal, (need, stop) =>
        limit(async () => {
          stop.throwIfAborted();
          const copy = await this.stripes.hold(need, stop);
          held.set(need.link, copy);
          bytes += this.stripes.bytesOf(copy, need.columns);
          if (bytes > this.mirror.capacityBytes) throw this.tooLarge(need);
          await symlink(copy.path, need.link);
        }),
      );
      return await work(new Map([...held].map(([link, { path }]) => [link, path])));
    } finally {
      for (const copy of held.values()) this.stripes.release(copy);
    }
  }

  /** Fetches, and leaves decoding to the task, which has a slot for it. */
  async fetchAhead(signal: AbortSignal): Promise<void> {
    const limit = pLimit(STRIPES_UNDER_WAY);
    const remote = [...this.needs.values()].filter(({ file }) => isRemote(file.location));
    await allOrNone(remote, signal, (need, stop) =>
      limit(async () => this.mirror.fetchAhead([await this.stripes.sourceOf(need)], stop)),
    );
  }

  forget(isStale: (location: string) => boolean): void {
    for (const { key, file } of this.needs.values()) if (isStale(file.location)) this.mirror.made.forget(key);
  }

  private tooLarge({ file }: StripeNeed): NunatakError {
    const room = formatSize(this.mirror.capacityBytes);
    return new NunatakError(
      'LIMIT_EXCEEDED',
      `What one task decodes of ${file.location} and any other files takes more than the ${room} of a leaf's mirror. Raise --mirror-size, or read fewer columns.`,
    );
  }
}
