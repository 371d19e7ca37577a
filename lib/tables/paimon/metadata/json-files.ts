/** A table's schema files, and its snapshot files, whose form tags share. */
import { parse } from 'lossless-json';
import { z } from 'zod';
import { present } from '../../../basics/collections.js';
import { digestOf } from '../../../basics/digest.js';
import { messageOf, NunatakError } from '../../../errors.js';
import type { Field } from '../../fields/field.js';
import { fieldsSchema, parseField } from './types.js';

const NEWEST_VERSION = 3;

export interface TableSchema {
  readonly id: number;
  readonly fields: readonly Field[];
  /** Positions among the fields. */
  readonly partitionKeys: readonly number[];
  /** The primary key without the partition's columns, by which the files of a bucket are sorted. An append table has none. */
  readonly keys: readonly number[];
  readonly options: ReadonlyMap<string, string>;
  /** Of the whole file. */
  readonly digest: string;
}

const schemaFile = z.object({
  id: z.int(),
  fields: fieldsSchema.min(1),
  partitionKeys: z.array(z.string()),
  primaryKeys: z.array(z.string()),
  options: z.record(z.string(), z.coerce.string()),
});

/** A number beyond 53 bits is given as text. */
const long = z.union([z.int(), z.string()]).nullish();

const snapshotFile = z.object({
  id: z.int(),
  schemaId: z.int(),
  baseManifestList: z.string(),
  baseManifestListSize: z.int().nullish(),
  deltaManifestList: z.string(),
  deltaManifestListSize: z.int().nullish(),
  changelogManifestList: z.string().nullish(),
  indexManifest: z.string().nullish(),
  commitUser: z.string().nullish(),
  commitIdentifier: long,
  commitKind: z.string().nullish(),
  timeMillis: z.int(),
  totalRecordCount: z.int().nullish(),
  deltaRecordCount: z.int().nullish(),
  changelogRecordCount: long,
  watermark: long,
});

export type SnapshotRecord = z.infer<typeof snapshotFile>;

export function parseSchema(location: string, bytes: Buffer): TableSchema {
  return parseJson('schema', location, bytes, (json) => {
    const { id, partitionKeys, primaryKeys, ...file } = schemaFile.parse(json);
    const fields = file.fields.map((field) => parseField(field));
    const positions = new Map(fields.map(({ name }, position) => [name, position]));
    if (positions.size < fields.length || new Set(fields.map((it) => it.id)).size < fields.length)
      throw new Error('two of its fields have the same name or id');
    const positionOf = (name: string): number => present(positions.get(name), `the key ${name} among its fields`);
    const keys = primaryKeys.filter((name) => !partitionKeys.includes(name)).map(positionOf);
    if (keys.length === 0 && primaryKeys.length > 0) throw new Error('its primary key is no more than its partition');
    const options = new Map(Object.entries(file.options));
    const digest = digestOf(bytes.toString());
    return { id, fields, partitionKeys: partitionKeys.map(positionOf), keys, options, digest };
  });
}

export function parseSnapshot(location: string, bytes: Buffer): SnapshotRecord {
  return parseJson('snapshot', location, bytes, (json) => snapshotFile.parse(json));
}

function parseJson<T>(what: string, location: string, bytes: Buffer, convert: (json: unknown) => T): T {
  let version: number;
  try {
    const json = parse(bytes.toString(), undefined, (text) => (Number.isSafeInteger(+text) ? +text : text));
    version = z.object({ version: z.int().nullish() }).parse(json).version ?? 1;
    if (version <= NEWEST_VERSION) return convert(json);
  } catch (error) {
    throw new NunatakError('BAD_DATA', `The Paimon ${what} ${location} is corrupt: ${faultOf(error)}`);
  }
  throw new NunatakError(
    'UNSUPPORTED',
    `The Paimon ${what} ${location} has version ${version}, which is not supported`,
  );
}

export function faultOf(error: unknown): string {
  const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
  return issue ? `${issue.path.join('.') || 'its content'} is missing or wrong` : messageOf(error);
}
