/** Which blocks are on flash, and where. It does no I/O and has no clock: times are arguments, in milliseconds. */
import { clamp, present, unique } from '../../../lib/basics/collections.js';
import type { BlockKey } from '../../../lib/cache/blocks.js';
import { BlockIndex, INDEX_BYTES_PER_BLOCK } from './block-index.js';
import { type Entry, HEADER_BYTES, INDEX_HEADING, nameBytes, storedBytes } from './format.js';
import { SECOND_CHANCE_SHARE, survivorsOf } from './second-chance.js';

const CONTAINER_BYTES = 1024 ** 3;
const FEWEST_CONTAINERS = 16;
/** So that dropping a container of tiny blocks does not stall the process. */
const MOST_CONTAINER_BLOCKS = 32_768;

/** No two records ever have the same container and position. */
export interface Place {
  /** Stands for the block until it leaves the log, even if it is moved. */
  readonly slot: number;
  readonly container: number;
  readonly position: number;
}

export interface Move {
  readonly key: BlockKey;
  readonly category: string;
  readonly from: Place;
  readonly to: Place;
}

interface ContainerLogOptions {
  readonly capacityBytes: number;
  /** The most: a container is also no more than a sixteenth of the capacity, unless one block is. */
  readonly containerBytes?: number;
  readonly mostIndexBytes?: number;
  /** Told of each block that leaves, for whatever reason. */
  readonly onLeave?: (slot: number) => void;
}

interface StoredContainer {
  readonly id: number;
  readonly recordBytes: number;
  readonly indexBytes: number;
  readonly appendedAt: number;
}

interface Container {
  readonly id: number;
  /** Of both files. */
  bytes: number;
  recordBytes: number;
  appendedAt: number;
  usedAt: number;
  /** Of the blocks that were used since they were appended. */
  usedBytes: number;
  /** Some may have left since. */
  readonly slots: number[];
}

/** A FIFO of containers, in which a block that was used since it was appended may get a second chance. */
export class ContainerLog {
  /** `writtenBytes` includes headers and indexes. The others are of the blocks alone. */
  readonly counts = { admittedBytes: 0, writtenBytes: 0, reinsertedBytes: 0, evictedBytes: 0, evictedBlocks: 0 };
  /** Of the containers' files. A block that was removed takes room until its container is dropped. */
  usedBytes = 0;
  capacityBytes: number;
  private readonly index = new BlockIndex();
  /** Oldest first. */
  private readonly containers = new Map<number, Container>();
  private readonly categories = new Map<string, { flashBytes: number; blocks: number }>();
  private head?: { readonly container: Container; readonly named: Set<string> };
  private nextId = 1;

  constructor(private readonly options: ContainerLogOptions) {
    this.capacityBytes = options.capacityBytes;
  }

  get containerBytes(): number {
    // A position has 32 bits.
    const most = Math.min(this.options.containerBytes ?? CONTAINER_BYTES, 2 ** 31);
    return Math.min(most, Math.floor(this.capacityBytes / FEWEST_CONTAINERS));
  }

  get memoryBytes(): number {
    return this.index.memoryBytes;
  }

  get isIndexFull(): boolean {
    return this.index.neededBytes > (this.options.mostIndexBytes ?? Infinity);
  }

  /** About when the blocks that `dropOldest` would lose were last used. */
  get oldestUse(): number | undefined {
    const [oldest] = this.containers.values();
    return oldest && oldest.usedBytes > oldest.bytes * SECOND_CHANCE_SHARE ? oldest.usedAt : oldest?.appendedAt;
  }

  usage(): ReadonlyMap<string, { readonly flashBytes: number; readonly blocks: number }> {
    return this.categories;
  }

  /** It counts as no use. */
  placeOf(key: BlockKey): Place | undefined {
    const slot = this.index.find(key);
    return slot === 0 ? undefined : this.placeOfSlot(slot);
  }

  isAt(key: BlockKey, { container, position }: Omit<Place, 'slot'>): boolean {
    const place = this.placeOf(key);
    return place?.container === container && place.position === position;
  }

  /** A hit, if it gives a place. */
  use(key: BlockKey, now: number): Place | undefined {
    const place = this.placeOf(key);
    if (!place) return undefined;
    const container = present(this.containers.get(place.container), "a block's container");
    if (this.index.usedAt(place.slot) === -Infinity) container.usedBytes += key.length;
    container.usedAt = now;
    this.index.use(place.slot, now);
    return place;
  }

  categoryOf({ slot }: Place): string {
    return this.index.categoryOf(slot);
  }

  /** Drops containers until the block fits, and appends it. Says whether the log then has it. */
  admit(key: BlockKey, category: string, now: number): boolean {
    if (this.placeOf(key)) return true;
    const bytes = mostBytesOf(key, category);
    if (bytes > this.capacityBytes) return false;
    while (this.usedBytes > 0 && (this.usedBytes + bytes > this.capacityBytes || this.isIndexFull))
      this.dropOldest(now);
    this.append(key, category, now);
    return true;
  }

  /** For a caller that has made room itself. The key must not be in the log. */
  append(key: BlockKey, category: string, now: number): Place {
    this.counts.admittedBytes += key.length;
    return this.appendSlot(this.add(key, category), now);
  }

  /** Lowers `usedBytes`. The moves are in the order of both their old places and their new. */
  dropOldest(now: number, secondChance = true): { readonly container: number; readonly moves: Move[] } {
    const [first] = this.containers.values();
    const oldest = present(first, 'a container to drop');
    const slots = this.slotsIn(oldest);
    const kept = new Set(secondChance ? this.survivorsOf(oldest, slots) : []);
    if (this.head?.container === oldest) this.seal();
    this.containers.delete(oldest.id);
    this.usedBytes -= oldest.bytes;
    for (const slot of slots.filter((slot) => !kept.has(slot))) {
      this.counts.evictedBytes += this.index.lengthOf(slot);
      this.counts.evictedBlocks++;
      this.remove(slot);
    }
    const places = [...kept].map((slot) => this.placeOfSlot(slot)).sort((a, b) => a.position - b.position);
    const moves = places.map((from): Move => {
      const key = this.index.keyOf(from.slot);
      this.counts.reinsertedBytes += key.length;
      return { key, category: this.categoryOf(from), from, to: this.appendSlot(from.slot, now) };
    });
    return { container: oldest.id, moves };
  }

  remove(slot: number): void {
    this.count(this.index.categoryOf(slot), -this.index.lengthOf(slot), -1);
    this.index.remove(slot);
    this.options.onLeave?.(slot);
  }

  /** Returns the containers that had blocks of the object. */
  forget(object: string): number[] {
    const slots = this.index.slotsOf(object);
    const containers = unique(slots.map((slot) => this.index.containerOf(slot)));
    for (const slot of slots) this.remove(slot);
    return containers;
  }

  /** Empties the log. No block counts as evicted. */
  clear(): void {
    for (const container of this.containers.values()) for (const slot of this.slotsIn(container)) this.remove(slot);
    this.containers.clear();
    this.usedBytes = 0;
    this.seal();
  }

  /** The next block starts a container, whose id is above `after`. */
  seal(after = 0): void {
    this.head = undefined;
    this.nextId = Math.max(this.nextId, after + 1);
  }

  /** Takes back a container, the oldest first, and goes on appending to it. Returns those whose entries it supersedes. */
  restore({ id, recordBytes, indexBytes, appendedAt }: StoredContainer, entries: readonly Entry[]): number[] {
    const container = this.startContainer(id, recordBytes + indexBytes, appendedAt);
    container.recordBytes = recordBytes;
    const superseded = new Set<number>();
    for (const { key, category, position } of entries) {
      const earlier = this.placeOf(key);
      if (earlier) {
        superseded.add(earlier.container);
        this.remove(earlier.slot);
      }
      const slot = this.add(key, category);
      this.index.place(slot, id, position);
      container.slots.push(slot);
    }
    return [...superseded];
  }

  private get containerBlocks(): number {
    const mostBlocks = (this.options.mostIndexBytes ?? Infinity) / INDEX_BYTES_PER_BLOCK;
    return clamp(mostBlocks / FEWEST_CONTAINERS, 1, MOST_CONTAINER_BLOCKS);
  }

  private slotsIn({ id, slots }: Container): number[] {
    return unique(slots).filter((slot) => this.index.containerOf(slot) === id);
  }

  private survivorsOf({ bytes }: Container, slots: readonly number[]): number[] {
    const size = { bytes: Math.min(bytes, this.containerBytes), blocks: this.containerBlocks };
    return survivorsOf(this.index, slots, size, this.counts);
  }

  private appendSlot(slot: number, now: number): Place {
    const [length, category] = [this.index.lengthOf(slot), this.index.categoryOf(slot)];
    const needed = (): number => storedBytes(length) + (this.head?.named.has(category) ? 0 : nameBytes(category));
    const last = this.head?.container;
    if (!last || last.bytes + needed() > this.containerBytes || last.slots.length >= this.containerBlocks) {
      this.startContainer(this.nextId, INDEX_HEADING.length, now);
      this.counts.writtenBytes += INDEX_HEADING.length;
    }
    const [{ container, named }, bytes] = [present(this.head, 'an open container'), needed()];
    this.index.place(slot, container.id, container.recordBytes);
    named.add(category);
    container.slots.push(slot);
    container.recordBytes += HEADER_BYTES + length;
    container.bytes += bytes;
    container.appendedAt = now;
    this.usedBytes += bytes;
    this.counts.writtenBytes += bytes;
    return this.placeOfSlot(slot);
  }

  private startContainer(id: number, bytes: number, now: number): Container {
    const container = { id, bytes, recordBytes: 0, appendedAt: now, usedAt: now, usedBytes: 0, slots: [] };
    this.containers.set(id, container);
    this.usedBytes += bytes;
    this.seal(id);
    this.head = { container, named: new Set() };
    return container;
  }

  private add(key: BlockKey, category: string): number {
    this.count(category, key.length, 1);
    return this.index.add(key, category);
  }

  private count(category: string, bytes: number, blocks: number): void {
    const usage = this.categories.get(category) ?? { flashBytes: 0, blocks: 0 };
    usage.flashBytes += bytes;
    usage.blocks += blocks;
    if (usage.blocks > 0) this.categories.set(category, usage);
    else this.categories.delete(category);
  }

  private placeOfSlot(slot: number): Place {
    return { slot, container: this.index.containerOf(slot), position: this.index.positionOf(slot) };
  }
}

/** The most that appending a block adds to `usedBytes`. */
export function mostBytesOf({ length }: BlockKey, category: string): number {
  return storedBytes(length) + nameBytes(category) + INDEX_HEADING.length;
}
