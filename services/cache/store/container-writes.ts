/** The changes that are made to a container's files. Only one may be under way at a time. */
import { present } from '../../../lib/basics/collections.js';
import type { BlockKey } from '../../../lib/cache/blocks.js';
import type { ContainerFiles } from './container-files.js';
import type { ContainerLog, Place } from './container-log.js';
import {
  type Block,
  entriesIn,
  ENTRY_BYTES,
  entryFrame,
  HEADER_BYTES,
  headerOf,
  INDEX_HEADING,
  nameFrame,
} from './format.js';

export interface NewRecord {
  readonly key: BlockKey;
  readonly category: string;
  readonly place: Place;
  /** Without one, the record is a hole. */
  readonly block?: Block;
}

export class ContainerWrites {
  /** The categories that the index of the latest container names. */
  private named = { container: 0, categories: new Set<string>() };

  constructor(
    private readonly files: ContainerFiles,
    private readonly log: ContainerLog,
  ) {}

  /** The records are neighbours. Their entries follow them, so that a crash leaves no entry without its record. */
  async append(records: readonly NewRecord[]): Promise<void> {
    const { container, position } = present(records[0], 'a record').place;
    if (this.files.sizeOf(container, 'blocks') === undefined) {
      await this.files.create(container, 'blocks');
      await this.files.create(container, 'index');
    }
    const buffers = records.flatMap(({ key, block }) =>
      block ? [headerOf(key, block.checksum), block.bytes] : [Buffer.alloc(HEADER_BYTES + key.length)],
    );
    await this.files.write(container, 'blocks', buffers, position);

    if (this.named.container !== container) this.named = { container, categories: new Set() };
    const indexBytes = this.files.sizeOf(container, 'index') ?? 0;
    const frames: Buffer[] = indexBytes === 0 ? [INDEX_HEADING] : [];
    for (const { key, category, place } of records.filter(({ key, place }) => this.log.isAt(key, place))) {
      if (!this.named.categories.has(category)) frames.push(nameFrame(category));
      this.named.categories.add(category);
      frames.push(entryFrame({ key, category, position: place.position }));
    }
    await this.files.write(container, 'index', [Buffer.concat(frames)], indexBytes);
  }

  /** Withdraws the entries of blocks that the log no longer has there. It takes no new room, so a full disk allows it. */
  async prune(container: number): Promise<void> {
    try {
      const index = await this.files.readIndex(container);
      const stale = [...entriesIn(index)].filter(({ key, position }) => !this.log.isAt(key, { container, position }));
      const [first, last] = [stale[0], stale.at(-1)];
      if (!first || !last) return;
      for (const { start } of stale) index.fill(0, start, start + ENTRY_BYTES);
      await this.files.write(container, 'index', [index.subarray(first.start, last.start + ENTRY_BYTES)], first.start);
    } catch {
      // Losing the container at the next start is better than bringing back what was forgotten.
      await this.files.remove(container, 'index');
    }
  }

  async remove(container: number): Promise<void> {
    await this.files.remove(container, 'index');
    await this.files.remove(container, 'blocks');
  }
}
