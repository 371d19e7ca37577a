import type { LiveFile, WritableTable } from '../../../lib/tables/iceberg/writing/writable-table.js';
import { NunatakError } from '../../../lib/errors.js';

/** A rewrite names the files that it removes by their paths, so it cannot be done where one path is listed twice. */
export async function liveFiles(table: Pick<WritableTable, 'files'>, signal: AbortSignal): Promise<LiveFile[]> {
  const files = new Map<string, LiveFile>();
  for await (const file of table.files(signal)) {
    if (files.has(file.path))
      throw new NunatakError('UNSUPPORTED', `The table lists ${file.path} twice, and so cannot be optimized`);
    files.set(file.path, file);
  }
  return [...files.values()];
}
