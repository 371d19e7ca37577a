/** Where to open the paths that a table's metadata records, which `--path-map` may send elsewhere. */
import { posix } from 'node:path';
import { NunatakError } from '../errors.js';
import { isRemote } from '../storage/locations.js';

export type PathMap = readonly { readonly from: string; readonly to: string }[];

/** The spellings of one place differ only in how they begin. Nothing is decoded. */
export function normalize(path: string): string {
  if (path.startsWith('/') || path.startsWith('s3://')) return path;
  return path.replace(/^s3[an]?:\/\//i, 's3://').replace(/^file:(\/\/(localhost)?(?=\/)|\/\/)?|^(\.\/)+/i, '');
}

export function asFolder(path: string): string {
  return normalize(path).replace(/\/*$/, '/');
}

/** By the longest rule that fits. A folder fits the rule for what it holds. */
export function mapped(map: PathMap, path: string): string | undefined {
  let [from, to]: [string?, string?] = [];
  for (const rule of map) {
    const start = normalize(rule.from);
    if (`${path}/`.startsWith(start) && start.length > (from?.length ?? -1)) [from, to] = [start, normalize(rule.to)];
  }
  if (from === undefined || to === undefined) return undefined;
  const rest = path.slice(from.length);
  return from.endsWith('/') || rest.startsWith('/') ? asFolder(to) + rest.replace(/^\//, '') : to + rest;
}

/** Where to open a path that `owner` records. `moved` places one that the map does not. */
export function locationOf(
  recorded: string,
  map: PathMap,
  owner: string,
  isFromRemote: boolean,
  moved = (path: string): string => path,
): string {
  const path = normalize(recorded);
  const chosen = mapped(map, path);
  const location = chosen ?? moved(path);
  if (isRemote(location)) return location;
  // Whoever can write to a bucket must not thereby read the disks of the cluster.
  if (isFromRemote && (chosen === undefined || /(^|\/)\.\.\//.test(path))) {
    const why = `${owner} is of a remote table, but names the local file ${recorded}`;
    throw new NunatakError('BAD_DATA', `${why}. Say with --path-map where that is to be read.`);
  }
  return location.startsWith('/') ? location : posix.resolve(location);
}
