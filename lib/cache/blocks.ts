/** What caches hold. */
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { lengthOf, type Range } from '../basics/ranges.js';
import type { FileRef } from '../storage/object-store.js';

/**
 * A block is one structure of a file, such as a column chunk or a footer, or a piece of a longer one. Readers name the same
 * structure by the same range, so blocks need no alignment, and a miss fetches nothing that was not asked for.
 */
export const BLOCK_BYTES = 1024 * 1024;
/** The blocks that begin in one segment of a file have one owner, which can so fetch neighbours in one request. */
export const SEGMENT_BYTES = 16 * 1024 * 1024;

const BLOCK_KINDS = ['metadata', 'footer', 'data', 'deletes'] as const;
export type BlockKind = (typeof BLOCK_KINDS)[number];

const nameSchema = z.string().max(1024);
export const cachedTableSchema = z.object({ catalog: nameSchema, schema: nameSchema, name: nameSchema });
export type CachedTable = z.infer<typeof cachedTableSchema>;

/** Traffic that is given one admission policy. */
export const categorySchema = z.object({ table: cachedTableSchema, kind: z.enum(BLOCK_KINDS) });
export type Category = z.infer<typeof categorySchema>;

export const POLICIES = ['never', 'onSecondMiss', 'onMiss', 'onWrite'] as const;
export type Policy = (typeof POLICIES)[number];

export interface BlockKey {
  /** From `objectIdOf`. */
  readonly object: string;
  readonly offset: number;
  readonly length: number;
}

/** `peer` is the cache node that owned a block before the tier was scaled. */
export const SOURCES = ['mirror', 'memory', 'flash', 'peer', 'origin'] as const;
export type Source = (typeof SOURCES)[number];

export const bytesBySourceSchema = z.record(z.enum(SOURCES), z.number());
export type BytesBySource = z.infer<typeof bytesBySourceSchema>;

export function noBytes(): BytesBySource {
  return { mirror: 0, memory: 0, flash: 0, peer: 0, origin: 0 };
}

export function addBytes(total: BytesBySource, more: BytesBySource): void {
  for (const source of SOURCES) total[source] += more[source];
}

/**
 * 32 hexadecimal digits that stand for one version of one file. `scope` is the id of the vendor whose credentials open it,
 * so that what was fetched for one table is never given to another that only names the same location.
 */
export function objectIdOf({ location, size, version, tableId }: FileRef, scope: string | undefined): string {
  const identity = JSON.stringify([scope ?? null, location, size, version ?? null, tableId ?? null]);
  return createHash('sha256').update(identity).digest('hex').slice(0, 32);
}

export function keyOfCategory({ table: { catalog, schema, name }, kind }: Category): string {
  return JSON.stringify([catalog, schema, name, kind]);
}

export function categoryOfKey(key: string): Category {
  const [catalog, schema, name, kind] = JSON.parse(key) as unknown[];
  return categorySchema.parse({ table: { catalog, schema, name }, kind });
}

export function segmentOf([start]: Range): number {
  return Math.floor(start / SEGMENT_BYTES);
}

/** The distinct blocks of these structures, in order. They may overlap. */
export function blocksOf(structures: readonly Range[]): Range[] {
  const blocks = structures.flatMap((range) =>
    Array.from({ length: Math.ceil(lengthOf(range) / BLOCK_BYTES) }, (_, index): Range => {
      const start = range[0] + index * BLOCK_BYTES;
      return [start, Math.min(range[1], start + BLOCK_BYTES)];
    }),
  );
  blocks.sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  return blocks.filter(([start, end], index) => start !== blocks[index - 1]?.[0] || end !== blocks[index - 1]?.[1]);
}
