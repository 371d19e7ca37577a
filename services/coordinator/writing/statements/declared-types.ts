import { present } from '../../../../lib/basics/collections.js';
import { NunatakError } from '../../../../lib/errors.js';
import { joinPieces } from '../../../../lib/sql/writing/composer.js';
import type { Fragment } from '../../../../lib/sql/writing/write-statement.js';
import type { FieldType } from '../../../../lib/tables/fields/field.js';
import { icebergType } from '../../../../lib/tables/iceberg/writing/iceberg-types.js';
import type { WriteTools } from './write-tools.js';

/** Has DuckDB read the types that a statement gives its columns. */
export async function declaredTypes(
  columns: readonly { readonly name: string; readonly type: Fragment }[],
  tools: WriteTools,
): Promise<(type: Fragment) => FieldType> {
  const casts = columns.map(({ type }, at) => ['CAST(NULL AS ', type, `) AS c${at}`]);
  const probe = tools.composer.queryOf(['SELECT ', ...joinPieces(casts)]);
  if (probe.parameters) throw new NunatakError('INVALID_QUERY', 'A type cannot have a parameter');
  const read = columns.length > 0 ? (await tools.describe(probe)).columns : [];
  const types = new Map(
    columns.map(({ name, type }, at) => [type, icebergType(name, present(read[at], 'a column').type.storage)]),
  );
  return (type) => present(types.get(type), 'a type');
}
