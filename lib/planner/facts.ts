import { present, sum, unique } from '../basics/collections.js';
import type { ColumnType, PlanTypes } from '../sql/column-type.js';
import type { ColumnId } from '../sql/expression.js';
import type { Scan } from '../sql/plan.js';
import { isRemote } from '../storage/locations.js';
import type { Snapshot, Split } from '../tables/table.js';

/** What a scan has left to read after pruning. */
export interface ScanFacts {
  readonly table: Pick<Snapshot, 'name' | 'rows' | 'columns' | 'fileCount'>;
  /** Its files are still being found. It has no splits yet, and its sizes are the most that they can be. */
  readonly isUpperBound: boolean;
  /** See `streamed-scans.ts`. */
  readonly isStreamed: boolean;
  readonly splits: readonly Split[];
  /** With `isUpperBound`, those that were found before planning. */
  readonly firstSplits?: readonly Split[];
  readonly files: number;
  readonly rows: number;
  readonly bytes: number;
  /** What it takes in a mirror: its bytes that are remote, or are decoded. */
  readonly remoteBytes: number;
  /** Its remote bytes are likely to be in the caches. */
  readonly isWarm?: boolean;
}

/** All that the planner is told about a query, beside its plan. */
export interface Facts {
  readonly types: PlanTypes;
  readonly scans: ReadonlyMap<number, ScanFacts>;
}

const BLOCK_BYTES = 4096;
const FOOTER_BYTES_PER_COLUMN = 200;
/** A generous guess: text grows as it is unpacked, and a number takes its full width however well it was packed. */
const DECODED = { growth: 3, bytesPerValue: 8 };

export function bytesOf(scan: Scan, split: Split): number {
  return sum(scan.columns, ({ position }) => split.columnBytes[position] ?? 0) + (split.extraBytes ?? 0);
}

/** The room that a split takes in a leaf's mirror, which holds whole blocks and a footer, and what is decoded from them. */
export function remoteBytesOf(scan: Scan, table: Pick<Snapshot, 'columns'>, split: Split): number {
  const { location, isDecoded } = split.file;
  if (!isDecoded && !isRemote(location)) return 0;
  const bytes = bytesOf(scan, split);
  const guessed = DECODED.growth * bytes + DECODED.bytesPerValue * split.rows * scan.columns.length;
  // Text such as a log's packs far better than any guess can allow for.
  const told = sum(scan.columns, ({ position }) => split.decodedBytes?.[position] ?? 0);
  const decoded = isDecoded ? Math.max(guessed, told) : 0;
  return bytes + decoded + BLOCK_BYTES * (2 + scan.columns.length) + FOOTER_BYTES_PER_COLUMN * table.columns.length;
}

export function scanFacts(scan: Scan, table: ScanFacts['table'], splits: readonly Split[]): ScanFacts {
  return {
    table,
    isUpperBound: false,
    isStreamed: false,
    splits,
    files: unique(splits.map(({ file }) => file)).length,
    rows: sum(splits, ({ rows }) => rows),
    bytes: sum(splits, (it) => bytesOf(scan, it)),
    remoteBytes: sum(splits, (it) => remoteBytesOf(scan, table, it)),
  };
}

export function factsOf({ scans }: Pick<Facts, 'scans'>, scan: Scan): ScanFacts {
  return present(scans.get(scan.id), `the facts of scan ${scan.id}`);
}

export function typeOf({ types }: Facts, id: ColumnId): ColumnType {
  return present(types.get(id), `the type of ${id}`);
}
