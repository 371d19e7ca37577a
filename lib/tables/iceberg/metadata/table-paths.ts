import { posix } from 'node:path';
import { childOf, isRemote } from '../../../storage/locations.js';
import { asFolder, locationOf, mapped, normalize, type PathMap } from '../../path-map.js';
import type { TableMetadata } from './table-metadata.js';

/** Hadoop leaves out the scheme and host of its default file system from some paths, and not from others. */
const withoutHost = (path: string): string => path.replace(/^hdfs:\/\/[^/]*/, '');

/** Turns the paths that a table records into the locations to open. */
export class TablePaths {
  /** Where the table's folder is now. */
  readonly root: string;
  private readonly recordedRoot: string;
  private readonly isFromRemote: boolean;

  /** `foundAt` is the metadata file, if we came upon it ourselves. What a catalog says is taken as it stands. */
  constructor(
    private readonly metadata: TableMetadata,
    private readonly map: PathMap,
    foundAt: string | undefined,
  ) {
    this.recordedRoot = asFolder(metadata.json.location);
    const found = /^(.*\/)metadata\/[^/]+$/s.exec(normalize(foundAt ?? ''))?.[1];
    const { properties, snapshots } = metadata.json;
    const ownFolder = properties['write.metadata.path'];
    // Paimon keeps its Iceberg metadata apart from the table without saying so. A list is then still where it was written.
    const isApart =
      (ownFolder !== undefined && asFolder(ownFolder) !== `${this.recordedRoot}metadata/`) ||
      normalize(snapshots.at(-1)?.['manifest-list'] ?? '').startsWith(`${found ?? '/'}metadata/`);
    this.root = (isApart ? undefined : found) ?? mapped(map, this.recordedRoot) ?? this.recordedRoot;
    this.isFromRemote = isRemote(foundAt ?? this.root);
  }

  resolve(recorded: string): string {
    return locationOf(recorded, this.map, this.metadata.name, this.isFromRemote, (path) => this.moved(path));
  }

  private moved(path: string): string {
    const [own, from] = [withoutHost(path), withoutHost(this.recordedRoot)];
    if (own.startsWith(from)) return this.root + own.slice(from.length);
    if (path.startsWith('/') || isRemote(path)) return path;
    // A relative path began at the writer's working folder, if the table's own location did.
    const isRootRelative = !this.recordedRoot.startsWith('/') && !isRemote(this.recordedRoot);
    return childOf(this.root, isRootRelative ? posix.relative(this.recordedRoot, path) : path);
  }
}
