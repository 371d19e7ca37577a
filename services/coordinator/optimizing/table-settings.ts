/** The table properties that OPTIMIZE and its background job follow. */
import { targetFileBytes } from '../../../lib/tables/iceberg/writing/written-file-options.js';
import type { SizeLimits } from '../../../lib/tables/zorder/sizing.js';

type Properties = Readonly<Record<string, string>>;

const BATCH_BYTES = 16 * 1024 ** 3;

export function sizeLimitsOf(properties: Properties): SizeLimits {
  // Another engine may have set them to anything.
  const positive = (name: string): number | undefined =>
    Number(properties[name]) >= 1 ? Number(properties[name]) : undefined;
  return {
    fileBytes: targetFileBytes(properties),
    rowGroupRows: positive('write.parquet.row-group-limit'),
    batchBytes: positive('nunatak.optimize.batch-bytes') ?? BATCH_BYTES,
  };
}

export function sortsItself(properties: Properties): boolean {
  return properties['nunatak.zorder.auto']?.toLowerCase() === 'true';
}
