import { LRUCache } from 'lru-cache';

/** One user's view of a budget. Any entry may be gone by the next call. */
export interface BudgetedCache<Value> {
  readonly usedBytes: number;
  get(key: string): Value | undefined;
  /** Unlike `get`, it does not count as a use. */
  peek(key: string): Value | undefined;
  /** An entry that is larger than the whole budget is not kept. */
  set(key: string, value: Value, bytes: number): void;
  delete(key: string): void;
}

interface Entry {
  readonly value: unknown;
  readonly bytes: number;
  leave(): void;
}

/** The memory of all of a process's caches. What was used least recently goes first, whichever cache it is in. */
export class MemoryBudget {
  private readonly entries: LRUCache<string, Entry>;
  private readonly cached = new Map<string, number>();
  private readonly held = new Map<string, number>();
  private heldBytes = 0;
  private caches = 0;

  constructor(readonly bytes: number) {
    this.entries = new LRUCache({ maxSize: Math.max(1, Math.floor(bytes)), dispose: (entry) => entry.leave() });
  }

  /** Bytes by the names of caches. */
  get usage(): Map<string, number> {
    return new Map([...this.cached, ...this.held]);
  }

  /** `onLeave` is told of each entry that is evicted, replaced or deleted. It must not use the budget. */
  cache<Value>(name: string, onLeave?: (value: Value, key: string) => void): BudgetedCache<Value> {
    const prefix = `${this.caches++}:`;
    const count = (bytes: number): void => {
      cache.usedBytes += bytes;
      this.cached.set(name, (this.cached.get(name) ?? 0) + bytes);
    };
    const cache = {
      usedBytes: 0,
      get: (key: string) => this.entries.get(prefix + key)?.value as Value | undefined,
      peek: (key: string) => this.entries.peek(prefix + key)?.value as Value | undefined,
      delete: (key: string) => void this.entries.delete(prefix + key),
      set: (key: string, value: Value, size: number) => {
        const bytes = Math.max(1, Math.ceil(size));
        cache.delete(key);
        if (bytes > this.bytes - this.heldBytes) return onLeave?.(value, key);
        const leave = (): void => {
          count(-bytes);
          onLeave?.(value, key);
        };
        count(bytes);
        this.entries.set(prefix + key, { value, bytes, leave }, { size: bytes });
        this.trim();
      },
    };
    count(0);
    return cache;
  }

  /** Says how much something takes that cannot be evicted from here, such as an index. The caches make do with the rest. */
  hold(name: string, bytes: number): void {
    this.heldBytes += bytes - (this.held.get(name) ?? 0);
    this.held.set(name, bytes);
    this.trim();
  }

  private trim(): void {
    while (this.entries.calculatedSize + this.heldBytes > this.bytes && this.entries.size > 0) this.entries.pop();
  }
}
