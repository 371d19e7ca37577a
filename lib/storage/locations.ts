/** A location is a path on this machine, or `scheme://bucket/key`. */
import { join } from 'node:path';

/** DuckDB cannot open such a file, so a leaf mirrors the parts that it needs. */
export function isRemote(location: string): boolean {
  return /^[a-z][a-z\d+.-]+:\/\//i.test(location);
}

export function childOf(folder: string, path: string): string {
  return isRemote(folder) ? `${folder.replace(/\/$/, '')}/${path}` : join(folder, path);
}
