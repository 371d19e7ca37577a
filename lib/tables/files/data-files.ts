/** Which of the files in a folder are a table's data. */
import { posix } from 'node:path';
import { NunatakError } from '../../errors.js';
import { childOf } from '../../storage/locations.js';
import type { Child, ObjectStore, StoredObject } from '../../storage/object-store.js';

const PARQUET = /\.(parquet|parq|pq)$/i;
const OTHER_DATA = /\.(csv|tsv|jsonl?|ndjson|orc|avro)(\.gz)?$/i;
/** Among Parquet files, such a file may hold rows of the table. Other JSON is taken for a schema or a manifest. */
const OTHER_ROWS = /(\.(csv|tsv|jsonl|ndjson|orc|avro)|(^|\/)part-[^/]*\.json)(\.gz)?$/i;
const UNFINISHED = /\.(tmp|inprogress|crc|part|crdownload|bak)$|_COPYING_$|~$/i;

/** Markers and unfinished work, as Hive and Spark name them. A partition's column may begin with `_`. */
export function isHidden(name: string): boolean {
  return name.startsWith('.') || (name.startsWith('_') && !name.includes('='));
}

/** The name of the table that a child of the lake is, if it is one. */
export function tableNameOf({ name, isFolder }: Child): string | undefined {
  if (isFolder) return name;
  const ending = [/(\.(snappy|gz|gzip|zstd|lz4))?\.(parquet|parq|pq)$/i, OTHER_DATA].find((it) => it.test(name));
  return ending && name.replace(ending, '');
}

/** By a path that only such a table has. Its Parquet files also hold rows that were deleted or replaced. */
const TABLE_FORMATS = {
  'Delta Lake': /(^|\/)_delta_log$/,
  Hudi: /(^|\/)\.hoodie$/,
  Iceberg: /(^|\/)metadata\/[^/]*\.metadata\.json(\.gz)?$/,
  Paimon: /(^|\/)schema\/schema-\d+$/,
};

/** The files below a table's folder. Refuses a table of another format at any depth. */
export function listFolder(store: ObjectStore, folder: string, signal?: AbortSignal): Promise<StoredObject[]> {
  const skip = (path: string): boolean => {
    for (const [format, pattern] of Object.entries(TABLE_FORMATS)) {
      const found = pattern.exec(path);
      if (!found) continue;
      const table = found.index === 0 ? folder : childOf(folder, path.slice(0, found.index));
      if (format === 'Iceberg') {
        const advice = `Name it by itself, with --table NAME=${table}.`;
        throw new NunatakError(
          'UNSUPPORTED',
          `${table} is an Iceberg table, so ${folder} is not one of plain files. ${advice}`,
        );
      }
      throw new NunatakError('UNSUPPORTED', `${table} is a table in the ${format} format, which is not supported`);
    }
    const name = posix.basename(path);
    // Unfinished work may be gone before it can be looked at. A partition's value may end in anything.
    return isHidden(name) || (UNFINISHED.test(name) && !name.includes('='));
  };
  return store.list(folder, skip, signal);
}

/** Hive and Trino write Parquet files without an ending, so a file with an unknown one is judged by its first bytes. */
export async function isDataFile(store: ObjectStore, file: StoredObject, signal: AbortSignal): Promise<boolean> {
  if (PARQUET.test(file.path)) return true;
  if (OTHER_ROWS.test(file.path)) throw unsupportedFile(file);
  if (OTHER_DATA.test(file.path) || UNFINISHED.test(file.path)) return false;
  const magic = (await store.read(file.location, 0, 4, { version: file.version, signal })).toString('latin1');
  if (magic.startsWith('ORC') || magic === 'Obj\x01') throw unsupportedFile(file);
  return magic === 'PAR1' || magic === 'PARE';
}

export function noDataFiles(location: string, others: readonly StoredObject[]): NunatakError {
  const other = others.find(({ path }) => OTHER_DATA.test(path));
  return other ? unsupportedFile(other) : new NunatakError('BAD_DATA', `There is no Parquet file in ${location}`);
}

function unsupportedFile({ location }: StoredObject): NunatakError {
  const advice = "To leave it out of a folder's table, move it or use a glob: --table 'NAME=FOLDER/**/*.parquet'.";
  return new NunatakError('UNSUPPORTED', `${location} is not a Parquet file, and only those are supported. ${advice}`);
}
