/** Which format a table of plain files has, and which of the files that were listed are its data. */
import pLimit from 'p-limit';
import { allOrNone } from '../../basics/all-or-none.js';
import { NunatakError } from '../../errors.js';
import type { ObjectStore, StoredObject } from '../../storage/object-store.js';
import { formatByMagic, MAGIC_BYTES } from '../decoded/open-data-file.js';
import { formatByEnding, type FormatName, isBinary, isUnfinished } from './data-files.js';
import type { TableOptions } from './table-options.js';

const CONCURRENT_READS = 32;
const TITLES: Readonly<Record<FormatName, string>> = {
  parquet: 'Parquet',
  orc: 'ORC',
  avro: 'Avro',
  csv: 'CSV',
  json: 'JSON',
};
const PACKED_BINARY = /\.(orc|avro)\.gz$/i;
/** Beside text files, such a file may hold rows of the table. */
const PACKED_TEXT = /\.(csv|tsv|jsonl?|ndjson)\.(zst|zstd|bz2|xz|lz4|snappy|deflate|zip|gzip)$/i;
/** Beside other data it is taken for a schema or a manifest, unless it is named as Spark names its output. */
const LOOSE_JSON = /(^|\/)(?!part-)[^/]*\.json(\.gz)?$/i;
/** Beside other JSON too, it describes the data. */
const ABOUT_DATA = /(^|[/._-])(schema|manifest|metadata)\.json$/i;
/** In a folder it is taken for a note. */
const LOOSE_TEXT = /\.(txt|tab)(\.gz)?$/i;

export interface Listed {
  /** The folder, glob or file, for messages. */
  readonly location: string;
  readonly objects: readonly StoredObject[];
  /** Each of the files was asked for by name, so none may be left out. */
  readonly isNamed: boolean;
}

interface Choosing {
  readonly store: Pick<ObjectStore, 'read'>;
  readonly signal: AbortSignal;
  /** Spares a look at its first bytes. */
  knownFormatOf(object: StoredObject): FormatName | undefined;
}

export async function chooseFiles(
  listed: Listed,
  { format: given }: TableOptions,
  tools: Choosing,
): Promise<{ format: FormatName; objects: readonly StoredObject[] }> {
  const { isNamed, location } = listed;
  if (given && (!isBinary(given) || isNamed))
    return filesOfFormat(listed, given === 'tsv' ? 'csv' : given === 'jsonl' ? 'json' : given);
  const objects = listed.objects.filter(({ path }) => !given || mayBe(given, path));
  const limit = pLimit(CONCURRENT_READS);
  const formats = await allOrNone(objects, tools.signal, (object, signal) =>
    limit(() => formatOf(object, { ...tools, signal })),
  );
  const all = objects.map((object, at) => ({
    object,
    format: formats[at] ?? (isNamed && LOOSE_TEXT.test(object.path) ? ('csv' as const) : undefined),
  }));
  const known = all.filter(({ format }) => format && format === (given ?? format));
  const firm = known.filter(({ object }) => !LOOSE_JSON.test(object.path));
  const format = (
    firm.find((it) => it.format === 'parquet') ??
    firm.find((it) => isBinary(it.format ?? '')) ??
    firm[0] ??
    known[0]
  )?.format;
  const unknown = isNamed ? all.find((it) => !it.format)?.object : undefined;
  if (given && !format) throw noFile(given, location);
  if (!format || unknown) {
    const what = isNamed ? `${unknown?.location} is no` : `There is no`;
    const advice = 'If it is one under another name, set the table option format to csv, tsv or jsonl.';
    throw new NunatakError(
      'BAD_DATA',
      `${what} Parquet, ORC, Avro, CSV or JSON file${isNamed ? '' : ` in ${location}`}. ${advice}`,
    );
  }
  const stranger = (isNamed ? known : firm).find((it) => it.format !== format)?.object;
  if (stranger) throw mixed(stranger, format, isNamed);
  const own = known.filter((it) => it.format === format).map(({ object }) => object);
  return { format, objects: isNamed ? own : dataAmong(own, listed, format) };
}

function mayBe(format: FormatName, path: string): boolean {
  return (formatByEnding(path) ?? format) === format && !PACKED_BINARY.test(path) && !isUnfinished(path);
}

/** `own` are those of the listed files that have the format. */
function dataAmong(own: readonly StoredObject[], { objects }: Listed, format: FormatName): readonly StoredObject[] {
  const packed = objects.find(({ path }) => !isBinary(format) && PACKED_TEXT.test(path));
  if (packed) throw mixed(packed, format, false);
  const data = own.filter(({ path }) => !ABOUT_DATA.test(path));
  return data.length > 0 ? data : own;
}

/** Those with the format's endings, or if there are none, those that have no other format's. */
function filesOfFormat(listed: Listed, format: FormatName): { format: FormatName; objects: readonly StoredObject[] } {
  const { objects, isNamed, location } = listed;
  if (isNamed) return { format, objects };
  const possible = objects.filter(({ path }) => mayBe(format, path));
  if (possible.length === 0) throw noFile(format, location);
  const own = possible.filter(({ path }) => formatByEnding(path) && !ABOUT_DATA.test(path));
  return { format, objects: dataAmong(own.length > 0 ? own : possible, listed, format) };
}

/** Hive and Trino write Parquet and ORC files without an ending, so a file with an unknown one is judged by its first bytes. */
async function formatOf(file: StoredObject, { store, signal, ...tools }: Choosing): Promise<FormatName | undefined> {
  const format = formatByEnding(file.path) ?? tools.knownFormatOf(file);
  if (format ?? isUnfinished(file.path)) return format;
  if (PACKED_BINARY.test(file.path))
    throw new NunatakError(
      'UNSUPPORTED',
      `${file.location} is packed with gzip, and can be read only once it is unpacked`,
    );
  if (file.size === 0) return undefined;
  const found = formatByMagic(await store.read(file.location, 0, MAGIC_BYTES, { version: file.version, signal }));
  // Text may well begin with ORC.
  return found === 'orc' && LOOSE_TEXT.test(file.path) ? undefined : found;
}

function leavingOut(ending: string): string {
  return `To leave it out of a folder's table, move it or use a glob: --table 'NAME=FOLDER/**/*.${ending}'.`;
}

function noFile(format: FormatName, location: string): NunatakError {
  return new NunatakError('BAD_DATA', `There is no ${TITLES[format]} file in ${location}`);
}

function mixed({ location }: StoredObject, format: FormatName, isNamed: boolean): NunatakError {
  const advice = isNamed ? 'Load each format by itself.' : leavingOut(format === 'json' ? 'jsonl' : format);
  const packed = isBinary(format) ? '' : ', plain or gzipped';
  return new NunatakError(
    'UNSUPPORTED',
    `${location} is not ${/^[AO]/.test(TITLES[format]) ? 'an' : 'a'} ${TITLES[format]} file${packed}, as the others are. ${advice}`,
  );
}
