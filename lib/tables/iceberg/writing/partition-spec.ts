import { present } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import { familyOf } from '../../fields/values.js';
import type { PartitionField } from '../metadata/table-metadata.js';
import { LAST_ADDED, NO_PARTITION_ID } from './apply-proposal.js';
import type { MetadataUpdate } from './metadata-home.js';
import { dottedFields, fieldsAlong, invalid, type SchemaJson } from './schema-json.js';
import type { TableVersion } from './table-version.js';
import type { TableDefinition } from './writable-table.js';

const TIMES = ['timestamp', 'timestamptz'];
const TRUNCATED = ['int', 'long', 'decimal', 'string', 'binary'];
const BUCKETED = [...TRUNCATED, ...TIMES, 'date', 'time', 'uuid', 'fixed'];
const PERIOD = { sources: ['date', ...TIMES], isPeriod: true };

/** With the types that each takes, and the ending that Iceberg gives the names of its fields. */
const TRANSFORMS = new Map<string, { sources: readonly string[]; ending: string; isPeriod?: boolean }>([
  ['identity', { sources: [...BUCKETED, 'boolean', 'float', 'double'], ending: '' }],
  ['bucket', { sources: BUCKETED, ending: '_bucket' }],
  ['truncate', { sources: TRUNCATED, ending: '_trunc' }],
  ['year', { ...PERIOD, ending: '_year' }],
  ['month', { ...PERIOD, ending: '_month' }],
  ['day', { ...PERIOD, ending: '_day' }],
  ['hour', { ...PERIOD, sources: TIMES, ending: '_hour' }],
]);
const MOST_FIELDS = 64;
const MOST_WIDTH = 2 ** 31 - 1;

export function specFieldsJson(fields: readonly PartitionField[]): unknown[] {
  return fields.map(({ id, name, transform, sourceId }) => ({
    name,
    transform,
    'source-id': sourceId,
    'field-id': id,
  }));
}

export function everyPartitionField(table: TableVersion | undefined): PartitionField[] {
  return [...(table?.metadata.specs.values() ?? [])].flat();
}

/** A field that an earlier spec had keeps its id and name. */
export function partitionFields(
  table: TableVersion | undefined,
  schema: SchemaJson,
  partitionBy: TableDefinition['partitionBy'],
): PartitionField[] {
  if (partitionBy.length > MOST_FIELDS) {
    throw new NunatakError('LIMIT_EXCEEDED', `A table may be partitioned by at most ${MOST_FIELDS} fields`);
  }
  const earlier = everyPartitionField(table);
  const columns = new Map(dottedFields(schema));
  const [fields, uses] = [new Array<PartitionField>(), new Set<string>()];
  let lastId = Math.max(table?.facts['last-partition-id'] ?? NO_PARTITION_ID, ...earlier.map(({ id }) => id));
  for (const { column, transform } of partitionBy) {
    const way = fieldsAlong(schema, column);
    const { id: sourceId, type } = present(way.at(-1), 'a column');
    const { ending, isPeriod } = checkedTransform(
      transform,
      column.join('.'),
      typeof type === 'string' ? type : type.type,
    );
    const use = `${sourceId} ${isPeriod ? 'period' : transform}`;
    if (uses.has(use)) throw invalid(`Partitioning by ${transform} of ${column.join('.')} repeats an earlier field`);
    uses.add(use);

    const isFree = (name: string): boolean =>
      ![...earlier, ...fields].some((it) => it.name === name) &&
      (!columns.has(name) || (transform === 'identity' && columns.get(name)?.id === sourceId));
    const stem = way.map(({ name }) => name).join('_') + ending;
    let name = stem;
    for (let count = 2; !isFree(name); count++) name = `${stem}_${count}`;
    const known = earlier.findLast((it) => it.sourceId === sourceId && it.transform === transform);
    const isUsable = known && !fields.some((it) => it.name === known.name || it.id === known.id);
    fields.push(isUsable ? known : { id: ++lastId, name, transform, sourceId });
  }
  return fields;
}

function checkedTransform(transform: string, column: string, type: string): { ending: string; isPeriod?: boolean } {
  const [, kind = '', width] = /^([a-z]+)(?:\[(-?\d+)\])?$/.exec(transform) ?? [];
  const rule = TRANSFORMS.get(kind);
  if (!rule || (width !== undefined) !== (kind === 'bucket' || kind === 'truncate')) {
    throw invalid(`${transform} is no partition transform. There are ${[...TRANSFORMS.keys()].join(', ')}`);
  }
  if (width !== undefined && !(/^[1-9]/.test(width) && Number(width) <= MOST_WIDTH)) {
    throw invalid(`${kind} needs a number from 1 to ${MOST_WIDTH}, and not ${width}`);
  }
  if (!rule.sources.includes(familyOf(type))) {
    throw invalid(`A table cannot be partitioned by ${kind} of ${column}, which has the type ${type}`);
  }
  return rule;
}

/** One that we do not write, such as `void`, takes any type. */
export function canTransform(transform: string, type: string): boolean {
  return TRANSFORMS.get(transform.replace(/\[.*/, ''))?.sources.includes(familyOf(type)) ?? true;
}

/** Makes these fields the default spec. */
export function specUpdates(table: TableVersion | undefined, fields: readonly PartitionField[]): MetadataUpdate[] {
  const specs = [...(table?.metadata.specs ?? [])];
  const json = specFieldsJson(fields);
  const [known] = specs.find(([, it]) => JSON.stringify(specFieldsJson(it)) === JSON.stringify(json)) ?? [];
  if (known !== undefined) {
    return known === table?.facts['default-spec-id'] ? [] : [{ action: 'set-default-spec', 'spec-id': known }];
  }
  const spec = { 'spec-id': Math.max(-1, ...specs.map(([id]) => id)) + 1, fields: json };
  return [
    { action: 'add-spec', spec },
    { action: 'set-default-spec', 'spec-id': LAST_ADDED },
  ];
}

/** Iceberg's Java library cannot open a table in which a partition field of any spec is named as a column that is not its source. */
export function checkNamesApart(schema: SchemaJson, fields: readonly PartitionField[]): void {
  const columns = new Map<string, number>();
  for (const [name, { id }] of dottedFields(schema)) {
    if (columns.has(name)) throw invalid(`Other engines could not tell the two columns named ${name} apart`);
    columns.set(name, id);
  }
  const clash = fields.find(({ name, sourceId }) => columns.has(name) && columns.get(name) !== sourceId);
  if (clash) throw invalid(`No column can be named ${clash.name}: the table has or had a partition field of that name`);
}
