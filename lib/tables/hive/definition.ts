/** Decides from a metastore's record how a table's files are to be read, or that they cannot be. */
import { unique } from '../../basics/collections.js';
import { NunatakError } from '../../errors.js';
import { foldName } from '../../sql/quote.js';
import type { ColumnRecord, Parameters, Storage, TableRecord } from './hive-source.js';
import { sparkFields } from './spark-schema.js';
import { type Field, parseHiveType, type Primitive, printType, unsupportedType } from './types.js';

interface HiveColumn extends Field {
  readonly hasDefault?: boolean;
}

interface PartitionKey {
  readonly name: string;
  readonly type: Primitive;
}

/** How the columns of a file are matched with the table's. */
export type Matching = 'name' | 'position' | 'nameIfNamed';

export interface Definition {
  /** As messages name the table. */
  readonly title: string;
  /** Those that files hold. The partition keys follow them. */
  readonly columns: readonly (HiveColumn & { readonly positionInFile: number })[];
  readonly keys: readonly PartitionKey[];
  readonly location: string | undefined;
  /** Hive reads the files in a folder's folders, and Spark does not. */
  readonly readsSubfolders: boolean;
  /** A partition that names no format has the table's. Fails with `UNSUPPORTED` for any but Parquet and ORC. */
  matchingOf(storage: Storage, what: string): Matching;
}

type Format = 'parquet' | 'orc';

const HIVE_IO = 'org.apache.hadoop.hive.ql.io';
const SERDES = new Map<string | undefined, Format>([
  [`${HIVE_IO}.parquet.serde.ParquetHiveSerDe`, 'parquet'],
  ['parquet.hive.serde.ParquetHiveSerDe', 'parquet'],
  [`${HIVE_IO}.orc.OrcSerde`, 'orc'],
]);
const INPUT_FORMATS = new Map<string | undefined, Format>([
  [`${HIVE_IO}.parquet.MapredParquetInputFormat`, 'parquet'],
  ['parquet.hive.DeprecatedParquetInputFormat', 'parquet'],
  ['parquet.hive.MapredParquetInputFormat', 'parquet'],
  [`${HIVE_IO}.orc.OrcInputFormat`, 'orc'],
]);
const PROVIDERS = /^(?:org\.apache\.spark\.sql\.(?:execution\.datasources\.|hive\.)?)?(parquet|orc)(?:\.\w+)?$/i;
const BY_POSITION = { parquet: 'parquet.column.index.access', orc: 'orc.force.positional.evolution' };
/** Each would change which rows, files or values are read, unless it is 0, false or CORRECTED. */
const UNREAD_OPTIONS = [
  ...['skip.header.line.count', 'skip.footer.line.count', 'projection.enabled', 'avro.schema.url'],
  ...['pathGlobFilter', 'modifiedBefore', 'modifiedAfter', 'parquet.mr.int96.write.zone'],
  ...['datetimeRebaseMode', 'int96RebaseMode'],
];
const TABLE_TYPES = ['MANAGED_TABLE', 'EXTERNAL_TABLE', undefined];

function unsupported(what: string, advice = ''): NunatakError {
  return new NunatakError('UNSUPPORTED', `${what}, which is not supported${advice && `. ${advice}`}`);
}

export function transactional(title: string, isInsertOnly: boolean): NunatakError {
  return unsupported(`${title} is a Hive transactional (${isInsertOnly ? 'insert-only ' : ''}ACID) table`);
}

/** Hive and Spark ignore the case of most of these names. The first of the sources that has it counts. */
export function parameterOf(name: string, ...sources: readonly Parameters[]): string | undefined {
  return sources.flatMap((each) => Object.entries(each)).find(([key]) => foldName(key) === foldName(name))?.[1];
}

const isTrue = (value: string | undefined): boolean => value?.trim().toLowerCase() === 'true';

export function definitionOf(table: TableRecord): Definition {
  const { parameters, storage } = table;
  const title = `${table.database}.${table.name}`;
  const provider = checkKind(table, title);
  const matchingOf = (own: Storage, what: string): Matching => {
    const option = (name: string): string | undefined => parameterOf(name, own.options, storage.options, parameters);
    const unread = UNREAD_OPTIONS.find((name) => !/^(0|false|corrected)$/i.test(option(name) ?? '0'));
    if (unread !== undefined) throw unsupported(`${what} has the option ${unread}`);
    const format = provider ?? formatOf(own.serde || own.inputFormat ? own : storage, what);
    return isTrue(option(BY_POSITION[format])) ? 'position' : format === 'orc' ? 'nameIfNamed' : 'name';
  };
  matchingOf(storage, title);

  const parse = ({ name, type }: ColumnRecord): HiveColumn => ({
    name,
    type: parseHiveType(type, `The column ${name} of ${title}`),
  });
  const fields = provider ? sparkFields(parameters, title) : [...table.columns, ...table.partitionKeys].map(parse);
  const keyFields = table.partitionKeys.map(
    (key) => fields.findLast(({ name }) => foldName(name) === foldName(key.name)) ?? parse(key),
  );
  const keys = keyFields.map(({ name, type }): PartitionKey => {
    if (type.kind === 'primitive' && !/BLOB|ZONE/.test(type.name)) return { name, type };
    throw unsupportedType(`The partition column ${name} of ${title}`, printType(type));
  });
  const columns = fields
    .filter((field) => !keyFields.includes(field))
    .map((field, positionInFile) => ({ ...field, positionInFile }))
    // The metastore lets a client declare a key among the files' columns too.
    .filter(({ name }) => !keys.some((key) => foldName(key.name) === foldName(name)));
  const names = [...columns, ...keys].map(({ name }) => foldName(name));
  if (columns.length === 0 || unique(names).length < names.length)
    throw new NunatakError('BAD_DATA', `The metastore gives ${title} no columns, or two of one name`);
  if (provider) checkSparkPartitions(table, title);
  return {
    title,
    columns,
    keys,
    location: (provider && parameterOf('path', storage.options)) ?? storage.location,
    readsSubfolders: !provider || isTrue(parameterOf('recursiveFileLookup', storage.options)),
    matchingOf,
  };
}

/** Gives the format of a Spark data source table. */
function checkKind({ parameters, type }: TableRecord, title: string): Format | undefined {
  const get = (name: string): string | undefined => parameterOf(name, parameters);
  if (isTrue(get('transactional')))
    throw transactional(title, /insert_only/i.test(get('transactional_properties') ?? ''));
  if (!TABLE_TYPES.includes(type)) throw unsupported(`${title} is of Hive's kind ${type}`);
  const [handler, kind, provider = 'hive'] = ['storage_handler', 'table_type', 'spark.sql.sources.provider'].map(get);
  if (handler) throw unsupported(`${title} has the storage handler ${handler}`);
  if (kind && !/^(hive|parquet|orc|(external|managed)(_table)?)$/i.test(kind))
    throw unsupported(`${title} has the table_type ${kind}`);
  if (provider.toLowerCase() === 'hive') return undefined;
  const format = PROVIDERS.exec(provider)?.[1]?.toLowerCase();
  if (format === 'parquet' || format === 'orc') return format;
  throw unsupported(`${title} is a Spark table of the provider ${provider}`, 'Only parquet and orc are.');
}

function checkSparkPartitions({ parameters, partitionKeys }: TableRecord, title: string): void {
  const count = Number(parameters['spark.sql.sources.schema.numPartCols'] ?? partitionKeys.length);
  if (count === partitionKeys.length && (count === 0 || parameters['spark.sql.partitionProvider'] === 'catalog'))
    return;
  throw unsupported(
    `${title} is a Spark table whose partitions the metastore does not track (spark.sql.partitionProvider)`,
    'Run MSCK REPAIR TABLE in Spark.',
  );
}

function formatOf({ serde, inputFormat }: Storage, what: string): Format {
  const format = serde ? SERDES.get(serde) : INPUT_FORMATS.get(inputFormat);
  if (format && (!inputFormat || format === INPUT_FORMATS.get(inputFormat))) return format;
  const stored = `the input format ${inputFormat ?? '(none)'} and the SerDe ${serde ?? '(none)'}`;
  throw unsupported(`${what} is stored with ${stored}`, 'Only Parquet and ORC are.');
}
