/** Writes views as Iceberg's view specification has them. */
import { randomUUID } from 'node:crypto';
import type { TableName } from '../../sql/lifting/stand-in.js';
import { creationRequest } from '../iceberg/writing/define-table.js';
import type { Writer } from '../iceberg/writing/writable-table.js';
import type { ViewDefinition } from './catalog-writer.js';
import { DIALECT, TYPES, type ViewMetadata } from './view-relation.js';

const JOB = 'nunatak.job-id';
const KEPT_VERSIONS = 10;

export interface NextView {
  readonly schema: ViewMetadata['schemas'][number];
  readonly version: ViewMetadata['versions'][number];
}

export function hasVersionBy({ versions }: ViewMetadata, { id }: Writer): boolean {
  return versions.some(({ summary }) => summary?.[JOB] === id);
}

export function nextView(
  name: TableName,
  view: ViewDefinition,
  base: ViewMetadata | undefined,
  { id }: Writer,
): NextView {
  const { schema } = creationRequest({ columns: view.columns, partitionBy: [], properties: {} });
  const schemaId = 1 + Math.max(-1, ...(base?.schemas.map((it) => it['schema-id'] ?? 0) ?? []));
  return {
    schema: { ...schema, 'schema-id': schemaId },
    version: {
      'version-id': 1 + Math.max(0, ...(base?.versions.map((it) => it['version-id']) ?? [])),
      'schema-id': schemaId,
      'timestamp-ms': Date.now(),
      summary: { 'engine-name': 'nunatak', [JOB]: id, ...(view.types && { [TYPES]: JSON.stringify(view.types) }) },
      representations: [{ type: 'sql', sql: view.sql, dialect: DIALECT }],
      // Others may know the view's own catalog by another name.
      ...(view.catalog !== name.catalog && { 'default-catalog': view.catalog }),
      'default-namespace': view.schema.split('.'),
    },
  };
}

/** The next metadata file of a view that has no catalog to make it. */
export function viewFile(
  location: string,
  base: ViewMetadata | undefined,
  { schema, version }: NextView,
): ViewMetadata {
  const versions = [...(base?.versions ?? []), version].slice(-KEPT_VERSIONS);
  const entry = { 'version-id': version['version-id'], 'timestamp-ms': version['timestamp-ms'] };
  return {
    'view-uuid': randomUUID(),
    'format-version': 1,
    location,
    ...base,
    'current-version-id': version['version-id'],
    versions,
    schemas: [...(base?.schemas ?? []), schema].filter((it) =>
      versions.some((each) => each['schema-id'] === it['schema-id']),
    ),
    'version-log': [...(base?.['version-log'] ?? []), entry].slice(-KEPT_VERSIONS),
  };
}
