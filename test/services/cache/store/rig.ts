import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished } from 'vitest';
import { sum } from '../../../../lib/basics/collections.js';
import type { BlockKey } from '../../../../lib/cache/blocks.js';
import { DiskBudget } from '../../../../lib/cache/budget/disk-budget.js';
import { MemoryBudget } from '../../../../lib/cache/budget/memory-budget.js';
import { BlockStore, type BlockStoreOptions } from '../../../../services/cache/store/block-store.js';
import { type FileIo, realFileIo } from '../../../../services/cache/store/file-io.js';
import { contentOf, MIB } from './blocks.js';

export const signal = new AbortController().signal;

export function systemError(code: string): Error {
  return Object.assign(new Error(`${code}: injected`), { code });
}

/** A store on real files. It has no memory tier unless given a budget, and `io` may be changed at any time. */
export class Rig {
  store!: BlockStore;
  readonly io: { -readonly [Call in keyof FileIo]: FileIo[Call] } = { ...realFileIo, freeBytes: async () => 1e12 };
  private readonly root = mkdtempSync(join(tmpdir(), 'nunatak-store-'));
  readonly directory = join(this.root, 'cache');

  constructor(private readonly options: Partial<BlockStoreOptions> = {}) {
    onTestFinished(async () => {
      await this.store?.close();
      rmSync(this.root, { recursive: true, force: true });
    });
  }

  static async open(options: Partial<BlockStoreOptions> = {}): Promise<Rig> {
    const rig = new Rig(options);
    await rig.reopen();
    return rig;
  }

  get diskBytes(): number {
    return sum([...this.paths('blocks'), ...this.paths('index')], (path) => statSync(path).size);
  }

  paths(part: 'blocks' | 'index'): string[] {
    const names = readdirSync(this.directory).filter((name) => name.endsWith(`.${part}`));
    return names.sort().map((name) => join(this.directory, name));
  }

  async reopen(options: Partial<BlockStoreOptions> = {}): Promise<void> {
    await this.store?.close();
    this.store = await BlockStore.open({
      directory: this.directory,
      memory: new MemoryBudget(0),
      disk: new DiskBudget(16 * MIB),
      log: pino({ level: 'silent' }),
      io: {
        read: (...call) => this.io.read(...call),
        write: (...call) => this.io.write(...call),
        remove: (path) => this.io.remove(path),
        freeBytes: (path) => this.io.freeBytes(path),
      },
      ...this.options,
      ...options,
    });
  }

  admit(key: BlockKey, category = 'sales'): boolean {
    return this.store.admit(key, category, ...contentOf(key));
  }

  load(key: BlockKey, stop = signal): Promise<void> {
    return this.store.admitDurably(key, 'sales', ...contentOf(key), stop);
  }

  async fill(keys: readonly BlockKey[], category?: string): Promise<void> {
    expect(keys.filter((key) => !this.admit(key, category))).toEqual([]);
    await this.store.flush();
  }

  /** The keys that are hits. It fails on a wrong byte. */
  async hits(keys: readonly BlockKey[]): Promise<BlockKey[]> {
    const blocks = await this.store.read(keys, signal);
    return keys.filter((key, index) => {
      const [block, [bytes, checksum]] = [blocks[index], contentOf(key)];
      if (block) expect([block.bytes.equals(bytes), block.checksum]).toEqual([true, checksum]);
      return block;
    });
  }

  /** Holds up calls of one kind until the function that it returns is called. */
  stall(kind: 'read' | 'write'): () => void {
    let open = (): void => undefined;
    const gate = new Promise<void>((resolve) => (open = resolve));
    this.io[kind] = (...call) => gate.then(() => realFileIo[kind](...call));
    return open;
  }
}
