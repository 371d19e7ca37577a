import { posix } from 'node:path';
import { NunatakError } from '../../../errors.js';
import { childOf, isRemote } from '../../../storage/locations.js';
import type { TableMetadata } from './table-metadata.js';

export type PathMap = readonly { readonly from: string; readonly to: string }[];

/** The spellings of one place differ only in how they begin. Nothing is decoded. */
export function normalize(path: string): string {
  if (path.startsWith('/') || path.startsWith('s3://')) return path;
  return path.replace(/^s3[an]?:\/\//i, 's3://').replace(/^file:(\/\/(localhost)?(?=\/)|\/\/)?|^(\.\/)+/i, '');
}

const asFolder = (path: string): string => normalize(path).replace(/\/*$/, '/');

/** Hadoop leaves out the scheme and host of its default file system from some paths, and not from others. */
const withoutHost = (path: string): string => path.replace(/^hdfs:\/\/[^/]*/, '');

/** Turns the paths that a table records into the locations to open. */
export class TablePaths {
  /** Where the table's folder is now. */
  readonly root: string;
  private readonly recordedRoot: string;
  private readonly map: PathMap;
  private readonly isFromRemote: boolean;

  /** `foundAt` is the metadata file, if we came upon it ourselves. What a catalog says is taken as it stands. */
  constructor(
    private readonly metadata: TableMetadata,
    pathMap: PathMap,
    foundAt: string | undefined,
  ) {
    this.map = pathMap
      .map(({ from, to }) => ({ from: normalize(from), to: normalize(to) }))
      .sort((a, b) => b.from.length - a.from.length);
    this.recordedRoot = asFolder(metadata.json.location);
    const found = /^(.*\/)metadata\/[^/]+$/s.exec(normalize(foundAt ?? ''))?.[1];
    const { properties, snapshots } = metadata.json;
    const ownFolder = properties['write.metadata.path'];
    // Paimon keeps its Iceberg metadata apart from the table without saying so. A list is then still where it was written.
    const isApart =
      (ownFolder !== undefined && asFolder(ownFolder) !== `${this.recordedRoot}metadata/`) ||
      normalize(snapshots.at(-1)?.['manifest-list'] ?? '').startsWith(`${found ?? '/'}metadata/`);
    this.root = (isApart ? undefined : found) ?? this.mapped(this.recordedRoot) ?? this.recordedRoot;
    this.isFromRemote = isRemote(foundAt ?? this.root);
  }

  resolve(recorded: string): string {
    const path = normalize(recorded);
    const mapped = this.map.length > 0 ? this.mapped(path) : undefined;
    const location = mapped ?? this.moved(path);
    if (isRemote(location)) return location;
    // Whoever can write to a bucket must not thereby read the disks of the cluster.
    if (this.isFromRemote && (mapped === undefined || /(^|\/)\.\.\//.test(path))) {
      const why = `${this.metadata.name} is of a remote table, but names the local file ${recorded}`;
      throw new NunatakError('BAD_DATA', `${why}. Say with --path-map where that is to be read.`);
    }
    return location.startsWith('/') ? location : posix.resolve(location);
  }

  private mapped(path: string): string | undefined {
    const rule = this.map.find(({ from }) => path.startsWith(from));
    if (!rule) return undefined;
    const rest = path.slice(rule.from.length);
    return rule.from.endsWith('/') || rest.startsWith('/')
      ? asFolder(rule.to) + rest.replace(/^\//, '')
      : rule.to + rest;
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
