/** Lists the splits of a Hive table: partitions are pruned by their names, and only the rest are looked for in the store. */
import { groupBy, present, sum } from '../../basics/collections.js';
import { NunatakError } from '../../errors.js';
import { LIMITS } from '../../limits.js';
import type { StoredObject } from '../../storage/object-store.js';
import type { Column, ExaminedFile } from '../files/file-format.js';
import { type CountedRowGroup, layOut, listingOf, partitionBounds, rowGroupsOf } from '../files/file-splits.js';
import type { FileLayout } from '../files/files-read.js';
import { checkPartitions } from '../files/hive-partitions.js';
import { mayMatch } from '../predicate.js';
import type { Listing, ScanContext, ScanRequest, Split } from '../table.js';
import type { Definition, Matching } from './definition.js';
import { type Match, matchColumns } from './match-columns.js';
import { clocksOf } from './old-times.js';
import type { PartitionFiles } from './partition-files.js';
import type { Partition } from './partition-values.js';
import { printType } from './types.js';

interface FoundFile {
  readonly position: number;
  readonly partition: Partition;
  readonly matching: Matching;
  readonly object: StoredObject;
}

/** In the order given. */
type Examine = (objects: readonly StoredObject[], signal: AbortSignal) => Promise<readonly ExaminedFile[]>;

export const FILES_AT_ONCE = 512;
/** A scan of more partitions lists them as it goes, and so cannot say how much is to come. */
const PARTITIONS_AHEAD = 1024;
const FIRST_BATCH = 16;

export function columnsOf({ columns, keys }: Definition): Column[] {
  return [...columns, ...keys].map(({ name, type }) => ({ name, type: printType(type) }));
}

export class HiveScanner {
  readonly columns: readonly Column[];
  private readonly keys: readonly Column[];
  private readonly layouts = new Map<string, Match & { layout: FileLayout }>();

  constructor(
    private readonly definition: Definition,
    readonly partitions: readonly Partition[],
    private readonly files: PartitionFiles,
    private readonly examine: Examine,
  ) {
    this.columns = columnsOf(definition);
    this.keys = this.columns.slice(definition.columns.length);
  }

  async scan(request: ScanRequest, context: ScanContext): Promise<Listing> {
    const { signal } = context;
    const kept = await this.prune(request, context);
    const files = kept.length <= PARTITIONS_AHEAD ? await this.filesIn(kept, signal) : undefined;
    if (files && files.length <= FILES_AT_ONCE) return listingOf(await this.splitsOf(files, request, signal));
    const bytes = files ? sum(files, ({ object }) => object.size) : Infinity;
    return {
      atMost: { files: files?.length ?? Infinity, rows: Infinity, bytes },
      likelyShare: kept.length / this.partitions.length,
      batches: this.stream(kept, request, signal),
    };
  }

  async filesIn(partitions: readonly Partition[], signal: AbortSignal): Promise<FoundFile[]> {
    return (await this.files.of(partitions, signal)).flatMap((contents, at) => {
      if (contents instanceof NunatakError) throw contents;
      const [partition, { matching }] = [present(partitions[at], 'a partition'), contents];
      const first = partition.index * LIMITS.listedFiles;
      return contents.objects.map((object, index) => ({ position: first + index, partition, matching, object }));
    });
  }

  /** Fails unless the columns at the `wanted` positions can be read from every file. */
  async rowGroupsIn(
    files: readonly FoundFile[],
    wanted: readonly number[],
    signal: AbortSignal,
  ): Promise<CountedRowGroup[]> {
    const examined = await this.examine(
      files.map(({ object }) => object),
      signal,
    );
    return files.flatMap(({ position, partition: { values }, matching, object: { location, size, version } }, at) => {
      const own = present(examined[at], 'a file');
      const { schema, stretches, isDecoded } = own;
      if (stretches.every(({ rows }) => rows === 0)) return [];
      const clocks = clocksOf(own);
      const key = JSON.stringify([matching, schema.id, clocks]);
      let known = this.layouts.get(key);
      if (!known) {
        const match = matchColumns(this.definition, schema, clocks, matching, location);
        known = { ...match, layout: layOut(this.columns, schema.width, this.keys, match.origins) };
        this.layouts.set(key, known);
      }
      const { faults, layout, origins } = known;
      const [fault] = wanted.flatMap((column) => faults.get(column) ?? []);
      if (fault !== undefined) throw new NunatakError('UNSUPPORTED', `${location} ${fault}`);
      const file = { position, location, size, version, isDecoded, layout, values };
      return rowGroupsOf(file, stretches, this.columns, origins);
    });
  }

  private async *stream(
    kept: readonly Partition[],
    request: ScanRequest,
    signal: AbortSignal,
  ): AsyncGenerator<Split[]> {
    for (const partitions of growing(kept, LIMITS.partitionsAtOnce)) {
      for (const files of growing(await this.filesIn(partitions, signal), FILES_AT_ONCE))
        yield await this.splitsOf(files, request, signal);
    }
  }

  private async splitsOf(files: readonly FoundFile[], request: ScanRequest, signal: AbortSignal): Promise<Split[]> {
    const wanted = request.columns.map(({ position }) => position);
    const rowGroups = await this.rowGroupsIn(files, wanted, signal);
    return rowGroups.filter(({ rows, bounds }) => mayMatch(request.predicate, rows, (at) => bounds[at]));
  }

  private async prune({ columns, conditions, predicate }: ScanRequest, context: ScanContext): Promise<Partition[]> {
    const { keys } = this;
    const first = this.columns.length - keys.length;
    const kept = this.partitions.filter(({ values, unknown }) =>
      mayMatch(predicate, 1, (column) => {
        const key = keys[column - first];
        if (!key || unknown.includes(column - first)) return undefined;
        return partitionBounds(key.type, values[column - first] ?? null, 1);
      }),
    );
    const slots = new Map(columns.filter((it) => it.position >= first).map((it) => [it.id, it.position - first]));
    if (slots.size === 0 || conditions.length === 0 || kept.length === 0) return kept;
    const wanted = new Set<Partition>();
    for (const alike of groupBy(kept, ({ unknown }) => unknown.join()).values()) {
      const known = new Map([...slots].filter(([, slot]) => !alike[0]?.unknown.includes(slot)));
      const values = alike.map((partition) => partition.values);
      const isWanted = await context.useEngine((engine) => checkPartitions(engine, keys, values, conditions, known));
      for (const [at, partition] of alike.entries()) if (isWanted[at]) wanted.add(partition);
    }
    return kept.filter((partition) => wanted.has(partition));
  }
}

/** The first runs are short, since a LIMIT may need no more. */
function* growing<T>(items: readonly T[], most: number): Generator<T[]> {
  for (let [first, size] = [0, FIRST_BATCH]; first < items.length; first += size, size = Math.min(most, 4 * size))
    yield items.slice(first, first + size);
}
