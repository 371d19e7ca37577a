import { sum } from '../../basics/collections.js';

/** A cache that keeps files. */
export interface DiskTenant {
  readonly name: string;
  readonly usedBytes: number;
  /** The part of that which running tasks need, and which cannot be evicted. */
  readonly pinnedBytes: number;
  /** When what it would evict next was last used, by `Date.now()`. It has none when it can evict nothing. */
  readonly oldestUse: number | undefined;
  /** Lowers `usedBytes` at once, and settles when the bytes are off the disk. It never rejects. */
  evictOldest(): Promise<void>;
}

/** The disk of all of a process's caches. What was used least recently goes first, whichever cache it is in. */
export class DiskBudget {
  /** Settles when all that has been evicted so far is off the disk. */
  cleared: Promise<unknown> = Promise.resolve();
  private readonly tenants = new Set<DiskTenant>();

  constructor(readonly bytes: number) {}

  get usedBytes(): number {
    return sum(this.tenants, ({ usedBytes }) => usedBytes);
  }

  get pinnedBytes(): number {
    return sum(this.tenants, ({ pinnedBytes }) => pinnedBytes);
  }

  /** Bytes by the names of caches. */
  get usage(): Map<string, number> {
    const usage = new Map<string, number>();
    for (const { name, usedBytes } of this.tenants) usage.set(name, (usage.get(name) ?? 0) + usedBytes);
    return usage;
  }

  /** Returns the function that leaves. */
  join(tenant: DiskTenant): () => void {
    this.tenants.add(tenant);
    return () => this.tenants.delete(tenant);
  }

  /** Evicts until `bytes` more would fit, and says whether they then do. Wait for `cleared` before writing them. */
  makeRoom(bytes = 0): boolean {
    if (this.pinnedBytes + bytes > this.bytes) return false;
    while (this.usedBytes + bytes > this.bytes) {
      const [oldest] = [...this.tenants]
        .filter(({ oldestUse }) => oldestUse !== undefined)
        .sort((a, b) => (a.oldestUse ?? 0) - (b.oldestUse ?? 0));
      if (!oldest) return false;
      this.cleared = Promise.all([this.cleared, oldest.evictOldest()]).then(() => undefined);
    }
    return true;
  }
}
