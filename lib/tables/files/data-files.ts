/** Which of the files in a folder are a table's data. */
import { NunatakError } from '../../errors.js';
import type { Child, ObjectStore, StoredObject } from '../../storage/object-store.js';

const PARQUET = /\.(parquet|parq|pq)$/i;
const OTHER_DATA = /\.(csv|tsv|jsonl?|ndjson|orc|avro)(\.gz)?$/i;
/** Never documentation or a manifest, so such a file among Parquet files holds rows of the table. */
const ONLY_EVER_DATA = /\.(orc|avro)$/i;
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

/** The Parquet files of such a table also hold rows that were deleted or replaced, so they must not be read as they are. */
export async function refuseTableFormats(store: ObjectStore, folder: string): Promise<void> {
  const children = new Map((await store.children(folder)).map((child) => [child.name, child]));
  const holds = async (name: string, pattern: RegExp): Promise<boolean> => {
    const child = children.get(name);
    return child?.isFolder === true && (await store.children(child.location)).some((it) => pattern.test(it.name));
  };
  const format =
    (children.has('_delta_log') && 'Delta Lake') ||
    (children.has('.hoodie') && 'Hudi') ||
    ((await holds('metadata', /\.metadata\.json(\.gz)?$/)) && 'Iceberg') ||
    ((await holds('schema', /^schema-\d+$/)) && 'Paimon');
  if (format)
    throw new NunatakError('UNSUPPORTED', `${folder} is a table in the ${format} format, which is not supported`);
}

/** Hive and Trino write Parquet files without an ending, so a file with an unknown one is judged by its first bytes. */
export async function isDataFile(store: ObjectStore, file: StoredObject): Promise<boolean> {
  if (PARQUET.test(file.path)) return true;
  if (ONLY_EVER_DATA.test(file.path)) throw unsupportedFile(file);
  if (OTHER_DATA.test(file.path) || UNFINISHED.test(file.path)) return false;
  const magic = (await store.read(file.location, 0, 4)).toString('latin1');
  if (magic.startsWith('ORC') || magic === 'Obj\x01') throw unsupportedFile(file);
  return magic === 'PAR1' || magic === 'PARE';
}

export function noDataFiles(location: string, others: readonly StoredObject[]): NunatakError {
  const other = others.find(({ path }) => OTHER_DATA.test(path));
  return other ? unsupportedFile(other) : new NunatakError('BAD_DATA', `There is no Parquet file in ${location}`);
}

function unsupportedFile({ location }: StoredObject): NunatakError {
  return new NunatakError('UNSUPPORTED', `${location} is not a Parquet file, and only those are supported`);
}
