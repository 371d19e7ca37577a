import { z } from 'zod';
import { unique } from '../../basics/collections.js';
import { jsonIn } from '../../basics/json.js';
import { NunatakError } from '../../errors.js';
import type { TableName } from '../../sql/lifting/stand-in.js';
import { duckDbType } from '../fields/field.js';
import { parseFields } from '../iceberg/metadata/schema.js';
import type { DeclaredColumn, Relation } from './catalog.js';
import { DEFAULT_SCHEMA } from './names.js';

export const DIALECT = 'duckdb';
/** In the summary of a view's version: DuckDB's types of its columns, as a JSON list. */
export const TYPES = 'nunatak.types';

/** Iceberg's view metadata. What is not named here is carried over when a view is replaced. */
export const viewMetadataSchema = z.looseObject({
  'view-uuid': z.string().optional(),
  'current-version-id': z.number(),
  versions: z.array(
    z.looseObject({
      'version-id': z.number(),
      'schema-id': z.number(),
      representations: z.array(z.looseObject({ sql: z.string().optional(), dialect: z.string().optional() })),
      'default-catalog': z.string().nullish(),
      'default-namespace': z.array(z.string()).nullish(),
      summary: z.record(z.string(), z.string()).nullish(),
    }),
  ),
  schemas: z.array(z.looseObject({ 'schema-id': z.number().optional(), fields: z.unknown() })),
  'version-log': z.array(z.looseObject({ 'version-id': z.number() })).nullish(),
  properties: z.record(z.string(), z.string()).nullish(),
});

export type ViewMetadata = z.output<typeof viewMetadataSchema>;

export function parseView(text: string, location: string): ViewMetadata {
  const { data } = viewMetadataSchema.safeParse(jsonIn(text));
  if (data) return data;
  throw new NunatakError('BAD_DATA', `${location} is not valid Iceberg metadata of a table or of a view`);
}

function currentVersion(metadata: ViewMetadata): ViewMetadata['versions'][number] | undefined {
  return metadata.versions.find((each) => each['version-id'] === metadata['current-version-id']);
}

/** Any view can be listed and its columns shown. SQL of another dialect could mean something else in DuckDB's, and is never run. */
export function viewRelation(name: TableName, metadata: ViewMetadata): Relation {
  const version = currentVersion(metadata);
  const representations = version?.representations ?? [];
  const sql = representations.find(({ dialect }) => dialect?.toLowerCase() === DIALECT)?.sql;
  const shown = `${name.catalog}.${name.schema}.${name.name}`;
  const columns = (): DeclaredColumn[] => {
    try {
      const fields = parseFields(metadata.schemas.find((each) => each['schema-id'] === version?.['schema-id'])?.fields);
      const types = z.array(z.string()).parse(JSON.parse(version?.summary?.[TYPES] ?? '[]'));
      return fields.map((it, at) => ({ name: it.name, type: types[at] ?? duckDbType(it), isRequired: it.isRequired }));
    } catch (cause) {
      throw new NunatakError('UNSUPPORTED', `The columns of the view ${shown} cannot be read`, { cause });
    }
  };
  return {
    name,
    isView: true,
    definition: sql ?? representations[0]?.sql,
    columns: () => Promise.resolve().then(columns),
    open({ at, lookup }) {
      if (sql === undefined) throw otherDialect(shown, unique(representations.flatMap(({ dialect }) => dialect ?? [])));
      const notTable = (): NunatakError =>
        new NunatakError('UNSUPPORTED', `${shown} is a view, and has no files, earlier versions or look-up tables`);
      if (at ?? lookup) throw notTable();
      const catalog = version?.['default-catalog'] ?? name.catalog;
      const schema = version?.['default-namespace']?.join('.') || DEFAULT_SCHEMA;
      return { name, view: { sql, catalog, schema }, snapshot: () => Promise.reject(notTable()) };
    },
  };
}

export function otherDialect(view: string, dialects: readonly string[]): NunatakError {
  const advice = 'Query its tables instead: information_schema.views has its text.';
  const dialect = dialects.join(' and ') || 'another engine';
  return new NunatakError(
    'UNSUPPORTED',
    `${view} is a view in the SQL dialect of ${dialect}, which Nunatak does not run. ${advice}`,
  );
}
