import { sum } from '../../lib/basics/collections.js';
import { type Range, RangeSet, totalLength } from '../../lib/basics/ranges.js';
import { addBytes, type BlockKind, type BytesBySource, noBytes } from '../../lib/cache/blocks.js';
import type { CacheTier } from '../../lib/cache/cache-tier.js';
import { TableSupply } from '../../lib/cache/table-supply.js';
import type { TaskInput } from '../../lib/protocol/task-spec.js';
import { isRemote } from '../../lib/storage/locations.js';
import type { FileRef, ObjectStore } from '../../lib/storage/object-store.js';
import type { Supply } from '../../lib/storage/supply.js';
import type { ReadTraits } from '../../lib/tables/reading/table-read.js';

export interface InputFiles extends Pick<TaskInput, 'grant' | 'remote' | 'scan'>, ReadTraits {
  /** In the order of `remote.passes`. */
  readonly files: readonly FileRef[];
}

/** Where one input of a task gets the bytes of its files, and the count of where they came from. */
export class InputSupply {
  readonly scan: number | undefined;
  readonly tableId: string | undefined;
  private readonly table: TableSupply;
  private readonly deletes: ReadonlySet<string>;
  private readonly needed = new Map<string, RangeSet>();

  constructor(
    readonly store: Pick<ObjectStore, 'file' | 'read'>,
    { grant, remote, scan, files, deletes = [], tableId }: InputFiles,
    tier?: CacheTier,
    /** What fetched for the same input before its task began. */
    private readonly ahead?: InputSupply,
  ) {
    const passes = new Map(remote?.passes?.map((pass, index) => [files[index]?.location, pass]));
    const access = tier && remote && { tier, table: remote.table, passFor: (location: string) => passes.get(location) };
    this.table = new TableSupply(store, grant, access);
    this.deletes = new Set(deletes.map(({ location }) => location));
    this.scan = scan;
    this.tableId = tableId;
  }

  /** What was needed and did not have to be fetched was in the mirror. */
  get bytes(): BytesBySource {
    const needed = sum(this.needed.values(), ({ ranges }) => totalLength(ranges));
    const tables = [this.table, ...(this.ahead ? [this.ahead.table] : [])];
    const bytes = { ...noBytes(), mirror: Math.max(0, needed - sum(tables, ({ suppliedBytes }) => suppliedBytes)) };
    for (const table of tables) addBytes(bytes, table.bytes);
    return bytes;
  }

  of(file: FileRef, kind: BlockKind): Supply {
    return this.table.of(this.kindOf(file, kind));
  }

  /** Has the cache tier keep one batch of blocks. */
  load(file: FileRef, kind: BlockKind, blocks: readonly Range[], signal: AbortSignal): Promise<void> {
    return this.table.load(this.kindOf(file, kind), file, blocks, signal);
  }

  /** Counts bytes that the task reads, wherever they will come from. */
  need({ location }: FileRef, ranges: readonly Range[]): void {
    if (!isRemote(location)) return;
    const needed = this.needed.get(location) ?? new RangeSet();
    for (const range of ranges) needed.add(range);
    this.needed.set(location, needed);
  }

  private kindOf({ location }: FileRef, kind: BlockKind): BlockKind {
    return this.deletes.has(location) ? 'deletes' : kind;
  }
}
