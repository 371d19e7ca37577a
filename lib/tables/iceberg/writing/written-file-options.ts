/** What a table's properties ask of its files. A value that makes no sense, which another engine may have set, counts as absent. */
import { clamp } from '../../../basics/collections.js';
import type { Properties } from './properties.js';

const MIB = 1024 * 1024;
const DEFAULT_FILE_BYTES = 128 * MIB;
/** Below this a file is mostly footer. */
const LEAST_BYTES = 16 * 1024;
const CODECS = ['zstd', 'snappy', 'gzip', 'uncompressed'] as const;
const MOST_ZSTD_LEVEL = 22;
const DEFAULT_BOUND_LENGTH = 16;
/** Bounds are copied into manifests, which every query reads. */
const LONGEST_BOUND = 1024;

interface Compression {
  readonly codec: (typeof CODECS)[number];
  readonly level?: number;
}

/** `boundLength` is in characters or bytes, and is absent when there are to be no bounds. */
interface MetricsMode {
  readonly hasCounts: boolean;
  readonly boundLength?: number;
}

export function targetFileBytes(properties: Properties): number {
  return Math.max(LEAST_BYTES, countIn(properties['write.target-file-size-bytes']) ?? DEFAULT_FILE_BYTES);
}

/** Before compression. A file can end only where a row group does, so none is larger than a file. */
export function rowGroupBytes(properties: Properties): number {
  const asked = countIn(properties['write.parquet.row-group-size-bytes']) ?? DEFAULT_FILE_BYTES;
  return clamp(asked, LEAST_BYTES, targetFileBytes(properties));
}

export function compressionOf(properties: Properties): Compression {
  const asked = properties['write.parquet.compression-codec']?.toLowerCase() ?? 'zstd';
  const level = asked === 'zstd' ? countIn(properties['write.parquet.compression-level']) : undefined;
  return { codec: CODECS.find((codec) => codec === asked) ?? 'zstd', level: level && Math.min(level, MOST_ZSTD_LEVEL) };
}

/** `path` is the field's name, after those of the structs around it. */
export function metricsModeOf(properties: Properties, path: readonly string[]): MetricsMode {
  const own = properties[`write.metadata.metrics.column.${path.join('.')}`];
  const mode = (own ?? properties['write.metadata.metrics.default'] ?? '').trim().toLowerCase();
  if (mode === 'none' || mode === 'counts') return { hasCounts: mode === 'counts' };
  const length = mode === 'full' ? LONGEST_BOUND : countIn(/^truncate\((\d+)\)$/.exec(mode)?.[1]);
  return { hasCounts: true, boundLength: Math.min(length ?? DEFAULT_BOUND_LENGTH, LONGEST_BOUND) };
}

function countIn(text: string | undefined): number | undefined {
  const value = Number(text);
  return Number.isSafeInteger(value) && value > 0 ? value : undefined;
}
