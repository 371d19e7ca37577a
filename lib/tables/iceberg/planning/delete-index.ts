import { sum, unique } from '../../../basics/collections.js';
import { repeatInSlices } from '../../../basics/time-slices.js';
import { NunatakError } from '../../../errors.js';
import { textValue } from '../../bounds.js';
import type { DeleteFileRead } from '../iceberg-read.js';
import type { Decode } from '../manifests/columnar.js';
import { CONTENT, type Manifest, ROW_FORMATS } from '../manifests/manifest.js';
import type { TablePaths } from '../metadata/table-paths.js';
import { type Interval, IntervalIndex } from './interval-index.js';
import type { Partitioning, PartitionValue } from './partitioning.js';
import type { ListedManifest } from './table-state.js';

/** The id of the column of a position delete file that names data files. */
export const FILE_PATH_ID = 2147483546;

export interface Delete {
  /** It applies to data with this sequence number or a lower one. */
  readonly reach: number;
  /** Fails if the file is not one that we can read, which matters only once it applies. */
  readonly read: () => DeleteFileRead;
  readonly isVector: boolean;
  readonly bytes: number;
  readonly rows: number;
}

/** A data file, as far as deletes care. */
export interface DeleteTarget {
  readonly recordedPath: string;
  readonly sequence: number;
  readonly partitioning: Partitioning;
  readonly partition: readonly PartitionValue[];
}

/** The deletes of one partition, or of the whole table. */
class Scope {
  reach = -1;
  bytes = 0;
  /** By the id of each field that is a key, the reach of the deletes that have it. */
  readonly keys = new Map<number, number>();
  private readonly equalities: Delete[] = [];
  private readonly positions: (Delete & Interval)[] = [];
  private byPath: IntervalIndex<Delete & Interval> | undefined;

  add(entry: Delete, paths?: Interval, keys: readonly number[] = []): void {
    if (paths) this.positions.push({ ...entry, ...paths });
    else this.equalities.push(entry);
    for (const id of keys) this.keys.set(id, Math.max(entry.reach, this.keys.get(id) ?? -1));
    this.reach = Math.max(this.reach, entry.reach);
    this.bytes += entry.bytes;
  }

  /** Nothing may be added after the first call. */
  find({ recordedPath, sequence }: DeleteTarget, withPositions: boolean): Delete[] {
    if (!this.byPath) {
      this.equalities.sort((a, b) => b.reach - a.reach);
      this.byPath = new IntervalIndex(this.positions);
    }
    const end = this.equalities.findIndex(({ reach }) => reach < sequence);
    const positions = withPositions ? this.byPath.holding(textValue(Buffer.from(recordedPath))) : [];
    return [
      ...this.equalities.slice(0, end < 0 ? undefined : end),
      ...positions.filter(({ reach }) => reach >= sequence),
    ];
  }
}

const latin1: Decode<string> = (buffer, start, end) => buffer.toString('latin1', start, end);

/** Says which delete files apply to a data file. */
export class DeleteIndex {
  private readonly everywhere = new Scope();
  private readonly byPartition = new Map<string, Scope>();
  /** Those that name their one data file. */
  private readonly byFile = new Map<string, Delete[]>();
  private readonly charged = new Set<Scope>();

  constructor(private readonly paths: TablePaths) {}

  add(listed: ListedManifest, manifest: Manifest, signal: AbortSignal): Promise<void> {
    const { partitioning } = listed;
    const partition = partitioning.columns(manifest, listed.location);
    const [contents, sequences] = [manifest.count('content'), manifest.count('sequence_number')];
    const [sizes, lengths] = [manifest.count('file_size_in_bytes'), manifest.count('content_size_in_bytes')];
    const [formats, targets] = [manifest.text('file_format'), manifest.text('referenced_data_file')];
    const [lower, upper] = [
      manifest.bound('lower_bounds', FILE_PATH_ID, latin1),
      manifest.bound('upper_bounds', FILE_PATH_ID, latin1),
    ];
    const [describe, keys] = [this.describer(listed, manifest), manifest.equalityIds()];
    const counts = manifest.count('record_count');
    return repeatInSlices(manifest.rows, signal, (row) => {
      if (!manifest.isLive(row)) return;
      const isEquality = contents(row) === CONTENT.equality;
      if (!isEquality && contents(row) !== CONTENT.positions) throw badEntry(listed, 'that is no delete file');
      const isVector = !isEquality && formats(row)?.toUpperCase() === 'PUFFIN';
      const entry: Delete = {
        // An equality delete spares the rows of its own commit, which is how an upsert keeps its new row.
        reach: (sequences(row) ?? listed.sequence) - Number(isEquality),
        read: () => describe(row, isEquality ? 'equality' : isVector ? 'vector' : 'positions'),
        isVector,
        bytes: (isVector ? lengths(row) : sizes(row)) ?? 0,
        rows: counts(row) ?? 0,
      };
      const scope = (): Scope => this.scope(partitioning.key(partition.map((column) => column(row))));
      if (isEquality)
        return (partitioning.isUnpartitioned ? this.everywhere : scope()).add(entry, undefined, keys(row));
      const [least = '', greatest = '\u0100'] = [lower(row), upper(row)];
      const target = targets(row) ?? (least === greatest ? Buffer.from(least, 'latin1').toString() : undefined);
      if (isVector && targets(row) === undefined)
        throw badEntry(listed, 'for a deletion vector that names no data file');
      if (target === undefined) return scope().add(entry, { least, greatest });
      const others = this.byFile.get(target);
      if (others) others.push(entry);
      else this.byFile.set(target, [entry]);
    });
  }

  /** A deletion vector holds all the earlier position deletes of its file. */
  deletesOf(file: DeleteTarget): Delete[] {
    const own = this.own(file);
    const vectors = own.filter(({ isVector }) => isVector);
    if (vectors.length > 1)
      throw new NunatakError('BAD_DATA', `${file.recordedPath} has more than one deletion vector`);
    const shared = this.scopesOf(file).flatMap((scope) => scope.find(file, vectors.length === 0));
    return [...(vectors.length > 0 ? vectors : own), ...shared];
  }

  /** The bytes of the deletes that may apply. Those that files share are charged to the first one that is asked about. */
  charge(file: DeleteTarget): number {
    const fresh = this.scopesOf(file).filter((scope) => !this.charged.has(scope));
    for (const scope of fresh) this.charged.add(scope);
    return sum([...this.own(file), ...fresh], ({ bytes }) => bytes);
  }

  /** The ids of the fields that must be read of the file, whatever a query wants, to apply its equality deletes. */
  keysOf(file: DeleteTarget): number[] {
    const keys = this.scopesOf(file).flatMap((scope) => [...scope.keys]);
    return unique(keys.filter(([, reach]) => reach >= file.sequence).map(([id]) => id));
  }

  private own({ recordedPath, sequence }: DeleteTarget): Delete[] {
    return this.byFile.get(recordedPath)?.filter(({ reach }) => reach >= sequence) ?? [];
  }

  private scopesOf({ partitioning, partition, sequence }: DeleteTarget): Scope[] {
    const local = this.byPartition.size > 0 ? this.byPartition.get(partitioning.key(partition)) : undefined;
    return (local ? [this.everywhere, local] : [this.everywhere]).filter(({ reach }) => reach >= sequence);
  }

  private scope(key: string): Scope {
    const scope = this.byPartition.get(key) ?? new Scope();
    this.byPartition.set(key, scope);
    return scope;
  }

  private describer(
    listed: ListedManifest,
    manifest: Manifest,
  ): (row: number, kind: DeleteFileRead['kind']) => DeleteFileRead {
    const checkFormat = manifest.formatCheck();
    return (row, kind) => {
      const needed = <T>(value: T | undefined, what: string): T => {
        if (value === undefined) throw badEntry(listed, `that lacks its ${what}`);
        return value;
      };
      const count = (field: Parameters<Manifest['count']>[0]): number => needed(manifest.count(field)(row), field);
      const location = this.paths.resolve(needed(manifest.text('file_path')(row), 'file_path'));
      checkFormat(row, kind === 'vector' ? ['PUFFIN'] : ROW_FORMATS, location);
      const file = { location, size: count('file_size_in_bytes') };
      if (kind === 'positions') return { kind, ...file };
      if (kind === 'equality') return { kind, ...file, fields: needed(manifest.equalityIds()(row), 'equality_ids') };
      const [offset, length] = [count('content_offset'), count('content_size_in_bytes')];
      return { kind, ...file, offset, length, rows: count('record_count') };
    };
  }
}

function badEntry({ location }: ListedManifest, what: string): NunatakError {
  return new NunatakError('BAD_DATA', `The manifest ${location} has an entry ${what}`);
}
