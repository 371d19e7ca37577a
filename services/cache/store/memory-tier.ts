import type { BudgetedCache, MemoryBudget } from '../../../lib/cache/budget/memory-budget.js';
import type { Block } from './format.js';

/** What the heap spends on a block besides its bytes. */
const BLOCK_OVERHEAD_BYTES = 512;

/** The blocks of the log that are in memory too, by their slots. Each must have its memory to itself. */
export class MemoryTier {
  private readonly blocks: BudgetedCache<{ readonly block: Block; readonly category: string }>;
  private readonly categories = new Map<string, number>();

  constructor(memory: MemoryBudget) {
    this.blocks = memory.cache('blocks', ({ block, category }) => this.count(category, -block.bytes.length));
  }

  bytesOf(category: string): number {
    return this.categories.get(category) ?? 0;
  }

  has(slot: number): boolean {
    return this.blocks.peek(String(slot)) !== undefined;
  }

  use(slot: number): Block | undefined {
    return this.blocks.get(String(slot))?.block;
  }

  keep(slot: number, category: string, block: Block): void {
    this.count(category, block.bytes.length);
    this.blocks.set(String(slot), { block, category }, block.bytes.length + BLOCK_OVERHEAD_BYTES);
  }

  delete(slot: number): void {
    this.blocks.delete(String(slot));
  }

  private count(category: string, bytes: number): void {
    const total = this.bytesOf(category) + bytes;
    if (total > 0) this.categories.set(category, total);
    else this.categories.delete(category);
  }
}

/** The same bytes, copied if keeping them would keep a larger buffer alive. */
export function detached(bytes: Buffer): Buffer {
  if (bytes.length === bytes.buffer.byteLength) return bytes;
  const copy = Buffer.allocUnsafeSlow(bytes.length);
  bytes.copy(copy);
  return copy;
}
