/** The updates that make a table from its definition, or that put a new definition in the place of the old. */
import { NunatakError } from '../../../errors.js';
import { LAST_ADDED } from './apply-proposal.js';
import type { MetadataUpdate } from './metadata-home.js';
import {
  canTransform,
  checkNamesApart,
  everyPartitionField,
  partitionFields,
  specFieldsJson,
  specUpdates,
} from './partition-spec.js';
import { checkedProperties, JOB_PROPERTY_PREFIX, type Properties, propertyUpdates } from './properties.js';
import { dottedFields, FieldNumberer, invalid, type SchemaJson, schemaJson, schemaUpdates } from './schema-json.js';
import type { TableVersion } from './table-version.js';
import type { TableDefinition } from './writable-table.js';

const DEFAULTS = { 'write.parquet.compression-codec': 'zstd' };
/** These speak of the files of the old snapshots, which stay. */
const OUTLIVING = ['schema.name-mapping.default', 'gc.enabled'];
const UNSORTED = 0;

function newSchema({ columns }: TableDefinition, numberer: FieldNumberer): SchemaJson {
  if (columns.length === 0) throw invalid('A table needs a column');
  return { type: 'struct', 'schema-id': 0, 'identifier-field-ids': [], fields: numberer.fields(columns) };
}

function newProperties({ properties }: TableDefinition): Properties {
  return { ...DEFAULTS, ...checkedProperties(properties) };
}

/** The definition as the REST catalog's request to create a table has it. */
export function creationRequest(definition: TableDefinition): {
  schema: SchemaJson;
  'partition-spec': unknown;
  properties: Properties;
} {
  const schema = newSchema(definition, new FieldNumberer(0));
  const fields = specFieldsJson(partitionFields(undefined, schema, definition.partitionBy));
  const properties = { ...newProperties(definition), 'format-version': '2' };
  return { schema, 'partition-spec': { 'spec-id': 0, fields }, properties };
}

export function creationUpdates(definition: TableDefinition, uuid: string, location: string): MetadataUpdate[] {
  return [
    { action: 'assign-uuid', uuid },
    { action: 'upgrade-format-version', 'format-version': 2 },
    { action: 'set-location', location },
    ...definitionUpdates(definition, undefined),
  ];
}

/** Without `old`, for a table that has nothing yet. */
export function definitionUpdates(definition: TableDefinition, old: TableVersion | undefined): MetadataUpdate[] {
  const numberer = new FieldNumberer(old?.facts['last-column-id'] ?? 0);
  const schema = newSchema(definition, numberer);
  if (old) {
    checkHasNoBranch(old);
    keepPartitionSources(schema, old);
  }
  const fields = partitionFields(old, schema, definition.partitionBy);
  checkNamesApart(schema, [...everyPartitionField(old), ...fields]);
  const before = old?.properties ?? {};
  const kept = Object.entries(before).filter(([key]) => OUTLIVING.includes(key) || key.startsWith(JOB_PROPERTY_PREFIX));
  return [
    ...schemaUpdates(old?.metadata, schema, numberer.lastId).updates,
    ...specUpdates(old, fields),
    ...unsortedUpdates(old),
    ...propertyUpdates(before, { ...Object.fromEntries(kept), ...newProperties(definition) }),
  ];
}

/** A branch is read with the current schema, and its files would have none of the new columns. */
function checkHasNoBranch({ name, metadata }: TableVersion): void {
  const [branch] =
    Object.entries(metadata.json.refs ?? {}).find(([it, { type }]) => type === 'branch' && it !== 'main') ?? [];
  if (branch === undefined) return;
  const advice = 'Use DELETE and INSERT, or drop the table first.';
  throw new NunatakError(
    'UNSUPPORTED',
    `${name} cannot be replaced, as its branch ${branch} would lose its columns. ${advice}`,
  );
}

/**
 * The one case in which a new column has an old id. Iceberg's Java library looks for the sources of every spec that the table has
 * had in its current schema, and `checkNamesApart` gives a second reason.
 */
function keepPartitionSources(schema: SchemaJson, old: TableVersion): void {
  const earlier = everyPartitionField(old);
  const oldIds = new Map(dottedFields(schemaJson(old.metadata)).map(([name, { id }]) => [name, id]));
  const taken = new Set<number>();
  for (const [name, field] of dottedFields(schema)) {
    const { type } = field;
    const id = earlier.find((it) => it.transform === 'identity' && it.name === name)?.sourceId ?? oldIds.get(name);
    const uses = earlier.filter(({ sourceId }) => sourceId === id);
    if (id === undefined || taken.has(id) || typeof type !== 'string' || uses.length === 0) continue;
    if (uses.every(({ transform }) => canTransform(transform, type))) taken.add((field.id = id));
  }
}

function unsortedUpdates(old: TableVersion | undefined): MetadataUpdate[] {
  if (old?.facts['default-sort-order-id'] === UNSORTED) return [];
  const isKnown = old?.facts['sort-orders'].some((it) => it['order-id'] === UNSORTED);
  return [
    ...(isKnown ? [] : [{ action: 'add-sort-order', 'sort-order': { 'order-id': UNSORTED, fields: [] } }]),
    { action: 'set-default-sort-order', 'sort-order-id': isKnown ? UNSORTED : LAST_ADDED },
  ];
}
