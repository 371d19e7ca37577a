import { abortable } from '../../basics/abortable.js';
import type { BudgetedCache, MemoryBudget } from './memory-budget.js';

/** Keeps what was loaded whole, in bounded memory, and lets callers share a load that is under way. */
export class SharedCache<T extends { readonly memoryBytes: number }> {
  private readonly kept: BudgetedCache<T>;
  private readonly loading = new Map<string, { readonly value: Promise<T>; readonly owner: AbortSignal }>();

  constructor(memory: MemoryBudget, name: string) {
    this.kept = memory.cache(name);
  }

  /** Whether it is kept, or on its way. */
  has(key: string): boolean {
    return this.kept.peek(key) !== undefined || this.loading.get(key)?.owner.aborted === false;
  }

  /** `load` is called at once or not at all, unless the caller whose load this one shares gives up. */
  async get(key: string, signal: AbortSignal, load: () => Promise<T>): Promise<T> {
    for (;;) {
      signal.throwIfAborted();
      const kept = this.kept.get(key);
      if (kept) return kept;
      const shared = this.loading.get(key);
      if (!shared || shared.owner.aborted) return abortable(this.start(key, signal, load), signal);
      try {
        return await abortable(shared.value, signal);
      } catch (error) {
        if (!shared.owner.aborted) throw error;
      }
    }
  }

  private async start(key: string, owner: AbortSignal, load: () => Promise<T>): Promise<T> {
    const loading = { value: load(), owner };
    this.loading.set(key, loading);
    try {
      const value = await loading.value;
      this.kept.set(key, value, value.memoryBytes + key.length);
      return value;
    } finally {
      if (this.loading.get(key) === loading) this.loading.delete(key);
    }
  }
}
