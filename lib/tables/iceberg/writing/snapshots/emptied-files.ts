/** Finds the data files that a statement leaves without a row. They are dropped, so that no query reads them just to skip them. */
import { gunzipSync } from 'node:zlib';
import { sum } from '../../../../basics/collections.js';
import { loadZstandard } from '../../../../formats/codecs.js';
import { LIMITS } from '../../../../limits.js';
import type { DeleteFileRead } from '../../iceberg-read.js';
import type { TableVersion } from '../table-version.js';
import type { DataEntry } from './live-files.js';

/** Of earlier delete files, for one commit. Past it a file stays until OPTIMIZE, with every row deleted. */
const MOST = { bytes: 16 * 1024 * 1024, rows: 1_000_000, files: 1000 };

export class EmptiedFiles {
  private readonly left = { ...MOST };

  constructor(private readonly table: TableVersion) {}

  /** `deleted` counts rows that were live. Other writers' positions may repeat, so they are read rather than added up. */
  async isEmptied(entry: DataEntry, deleted: number, signal: AbortSignal): Promise<boolean> {
    if (deleted > entry.rows)
      throw new Error(`${deleted} rows were deleted from ${entry.recordedPath}, which has ${entry.rows}`);
    if (deleted === entry.rows) return true;
    const earlier = entry.deletes().filter((it) => it.read().kind === 'positions');
    const rows = sum(earlier, (it) => it.rows);
    if (deleted + rows < entry.rows) return false;
    const { left } = this;
    const bytes = sum(earlier, (it) => it.bytes);
    if (bytes > left.bytes || rows > left.rows || earlier.length > left.files) return false;
    Object.assign(left, { bytes: left.bytes - bytes, rows: left.rows - rows, files: left.files - earlier.length });
    const positions = new Set<number>();
    for (const file of earlier) {
      // To keep the file is never wrong.
      const found = await this.positionsIn(file.read(), entry, signal).catch(() => []);
      for (const position of found) positions.add(position);
    }
    return deleted + positions.size === entry.rows;
  }

  private async positionsIn(
    { location, size }: DeleteFileRead,
    entry: DataEntry,
    signal: AbortSignal,
  ): Promise<number[]> {
    const { parquetReadObjects } = await import('hyparquet');
    const { buffer } = new Uint8Array(await this.table.access.store.read(location, 0, size, { signal }));
    const zstandard = await loadZstandard();
    const compressors = {
      ZSTD: (page: Uint8Array, length: number) => zstandard(page, Math.min(length, LIMITS.metadataBytes)),
      GZIP: (page: Uint8Array) => gunzipSync(page, { maxOutputLength: LIMITS.metadataBytes }),
    };
    const rows = await parquetReadObjects({ file: buffer, columns: ['file_path', 'pos'], compressors });
    return rows
      .filter((row) => row.file_path === entry.recordedPath && typeof row.pos === 'bigint')
      .map((row) => Number(row.pos))
      .filter((position) => position >= 0 && position < entry.rows);
  }
}
