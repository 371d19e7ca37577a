/** A location is a path on this machine, or `scheme://bucket/key`. */
import { join, resolve } from 'node:path';

/** DuckDB cannot open such a file, so a leaf mirrors the parts that it needs. */
export function isRemote(location: string): boolean {
  return /^[a-z][a-z\d+.-]+:\/\//i.test(location);
}

export function childOf(folder: string, path: string): string {
  return isRemote(folder) ? `${folder.replace(/\/$/, '')}/${path}` : join(folder, path);
}

/** Hadoop writes `s3a://` and `s3n://` for the same objects. */
export function isS3(location: string): boolean {
  return /^s3[an]?:\/\//i.test(location);
}

/** The parts of a remote location, as they stand: it is no URL, so `%`, `?` and `#` are part of the key. */
export function splitLocation(location: string): { scheme: string; bucket: string; key: string } {
  const [, scheme = '', bucket = '', key = ''] = /^([^:]*):\/\/([^/]*)\/?(.*)$/s.exec(location) ?? [];
  return { scheme, bucket, key };
}

/** A final `/` is kept, since it matters in a prefix. */
export function absolute(location: string, base = '.'): string {
  return isRemote(location) ? location : resolve(base, location).replace(/(?<!\/)$/, location.endsWith('/') ? '/' : '');
}
