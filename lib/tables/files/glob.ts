/** Globs as a shell reads them: `*`, `?`, `[a-z]` and `{a,b}` within a name, and `**` for any folders. */
import { parse, resolve, sep } from 'node:path';
import picomatch from 'picomatch';
import { childOf, isRemote } from '../../storage/locations.js';
import type { ObjectStore, StoredObject } from '../../storage/object-store.js';
import { isHidden } from './data-files.js';

function isGlob(location: string): boolean {
  return /[*?[{]/.test(location);
}

/** The deepest folder of a glob that exists under just that name, and the names after it. Nothing if there is none. */
export async function rootOfGlob(
  store: ObjectStore,
  glob: string,
  signal?: AbortSignal,
): Promise<{ folder: string; names: string[] } | undefined> {
  if (!isGlob(glob)) return undefined;
  const { root, names } = splitGlob(glob);
  let folder = root;
  for (const [index, name] of names.entries()) {
    const found = await store.stat(childOf(folder, name), signal);
    if (!found || !('folder' in found)) return isGlob(name) ? { folder, names: names.slice(index) } : undefined;
    ({ folder } = found);
  }
  return undefined;
}

function splitGlob(glob: string): { root: string; names: string[] } {
  if (!isRemote(glob)) {
    const absolute = resolve(glob);
    const { root } = parse(absolute);
    return { root, names: absolute.slice(root.length).split(sep) };
  }
  // Each look at a folder takes requests, and those above the table's may be forbidden. So begin at the last plain one.
  const parts = glob.replace(/\/$/, '').split('/');
  const at = Math.max(3, parts.findIndex(isGlob) - 1);
  return { root: parts.slice(0, at).join('/'), names: parts.slice(at) };
}

/** The files that a glob matches. Folders that cannot hold any are not opened. */
export async function listGlob(
  store: ObjectStore,
  glob: string,
  signal?: AbortSignal,
): Promise<{ folder: string; objects: StoredObject[] } | undefined> {
  const root = await rootOfGlob(store, glob, signal);
  if (!root) return undefined;
  const { folder, names } = root;
  const anyDepth = names.indexOf('**');
  const leading = names.slice(0, anyDepth < 0 ? undefined : anyDepth).map(matcher);
  const skip = (path: string): boolean => {
    const parts = path.split('/');
    const [name = '', at] = [parts.at(-1), parts.length - 1];
    // Only a pattern that spells out the `_` or `.` finds a hidden name.
    if (isHidden(name) && !(at < leading.length && isHidden(names[at] ?? ''))) return true;
    return !(leading[at]?.(name) ?? anyDepth >= 0);
  };
  const matches = matcher(names.join('/'));
  return { folder, objects: (await store.list(folder, skip, signal)).filter(({ path }) => matches(path)) };
}

/** The library would read these characters as a regular expression's or as quotes, and they are common in names. */
function matcher(pattern: string): (path: string) => boolean {
  const escaped = pattern.replace(/[()|"+]/g, '\\$&');
  return picomatch(escaped, { dot: true, noextglob: true, nonegate: true, posix: true, fastpaths: false });
}
