import { unique } from '../../../collections.js';
import { NunatakError } from '../../../errors.js';
import type { TableName } from '../../../sql/stand-in.js';
import { duckDbType } from '../../iceberg/field.js';
import { parseFields } from '../../iceberg/metadata/schema.js';
import type { DeclaredColumn, Relation } from '../catalog.js';
import { parseReply, viewSchema } from './replies.js';

/** A view can be listed and its columns shown. Its SQL could mean something else in DuckDB's dialect, and is never run. */
export function viewRelation(name: TableName, text: string, server: string): Relation {
  const { metadata } = parseReply(viewSchema, text, server);
  const version = metadata.versions.find((each) => each['version-id'] === metadata['current-version-id']);
  const representations = version?.representations ?? [];
  const shown = `${name.catalog}.${name.schema}.${name.name}`;
  const columns = (): DeclaredColumn[] => {
    try {
      const fields = parseFields(metadata.schemas.find((each) => each['schema-id'] === version?.['schema-id'])?.fields);
      return fields.map((field) => ({ name: field.name, type: duckDbType(field), isRequired: field.isRequired }));
    } catch (cause) {
      throw new NunatakError('UNSUPPORTED', `The columns of the view ${shown} cannot be read`, { cause });
    }
  };
  return {
    name,
    definition: representations[0]?.sql,
    columns: () => Promise.resolve().then(columns),
    open() {
      const dialects =
        unique(representations.flatMap(({ dialect }) => dialect ?? [])).join(' and ') || 'another engine';
      const advice = 'Query its tables instead: information_schema.views has its text.';
      throw new NunatakError(
        'UNSUPPORTED',
        `${shown} is a view in the SQL dialect of ${dialects}, which Nunatak does not run. ${advice}`,
      );
    },
  };
}
