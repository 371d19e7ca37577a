import { z } from 'zod';
import type { Range } from '../basics/ranges.js';
import type { Grant } from '../protocol/task-spec.js';
import type { FileRef } from '../storage/object-store.js';
import {
  type BytesBySource,
  type CachedTable,
  type Category,
  categorySchema,
  POLICIES,
  type Source,
} from './blocks.js';

/** The most that one request to the tier may name. */
export const [MOST_REQUEST_BLOCKS, MOST_REQUEST_BYTES] = [4096, 16 * 1024 * 1024];

/** One version of one remote file, and the caller's right to it. */
export interface CachedFile {
  readonly file: FileRef;
  readonly category: Category;
  /** Its vendor's id is the file's scope. A node trades it for credentials, as a leaf does. */
  readonly grant?: Grant;
  /** For the resource that `readsOf` names, or `writesOf` for an offer. */
  readonly pass?: string;
}

export function readsOf(table: CachedTable, scope: string | undefined, location: string): string {
  return `reads/${JSON.stringify([table.catalog, table.schema, table.name, scope ?? null, location])}`;
}

/** What follows the job's id in the name of a file that it writes: the attempt's UUID, a number, and perhaps a tag. */
const ATTEMPT_ENDING = /-[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}-\d+(-[\w-]*)?\.parquet$/;

/** It is the same for all the files of one job in one folder, since leaves choose their names. */
export function writesOf(table: CachedTable, scope: string | undefined, location: string): string {
  return `writes/${readsOf(table, scope, location.replace(ATTEMPT_ENDING, '-*'))}`;
}

export interface Served {
  readonly bytes: Buffer;
  readonly source: Exclude<Source, 'mirror'>;
}

/** One category on one node. The counts are since the node started. */
export const categoryReportSchema = categorySchema.extend({
  memoryBytes: z.number(),
  flashBytes: z.number(),
  blocks: z.number(),
  hits: z.number(),
  misses: z.number(),
  hitBytes: z.number(),
  missBytes: z.number(),
  /** The one that most of the category's blocks get. */
  policy: z.enum(POLICIES),
});

export type CategoryReport = z.infer<typeof categoryReportSchema>;

/** What a pass must be for, to be given a node's report. */
export const REPORTS = 'cache-reports';

/**
 * The cache nodes, as a leaf or a coordinator reaches them. Every call is safe to repeat and has a deadline. `blocks` come
 * from `blocksOf`, and are within the limits above.
 */
export interface CacheTier {
  /** Whether any node is known. */
  readonly hasNodes: boolean;
  /**
   * The bytes of each block, checked against their checksum, or nothing for one that the caller is to read from the origin:
   * it is not worth keeping, or flash is the slower way just now, or something failed. It rejects only when `signal` aborts.
   */
  read(file: CachedFile, blocks: readonly Range[], signal: AbortSignal): Promise<(Served | undefined)[]>;
  /** Has the blocks' owners keep them whatever their policy, and resolves when they are on flash. Unlike the rest, it fails. */
  load(file: CachedFile, blocks: readonly Range[], signal: AbortSignal): Promise<BytesBySource>;
  /** Offers blocks that were just written to the origin. Only a category that is admitted on write takes them. */
  offer(file: CachedFile, blocks: readonly Range[], bytes: readonly Uint8Array[], signal: AbortSignal): Promise<void>;
  /** Has every node drop a file that turned out to be corrupt, so that it is fetched again once it has been mended. */
  forget(file: CachedFile): Promise<void>;
  /** Tells what a request of the caller's own to the origin took, which is what a slow disk is compared with. */
  noteOriginRead?(location: string, bytes: number, ms: number): void;
  /** Of the nodes that answer. */
  report(signal: AbortSignal): Promise<{ readonly node: string; readonly categories: CategoryReport[] }[]>;
}
