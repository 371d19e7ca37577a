/** ALTER TABLE, by Iceberg's rules: no change may alter what the files that exist mean. */
import { present } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import type { FieldType } from '../../fields/field.js';
import type { PartitionField } from '../metadata/table-metadata.js';
import type { Proposal } from './metadata-home.js';
import { checkNamesApart, everyPartitionField, partitionFields, specUpdates } from './partition-spec.js';
import { checkedProperties, propertyUpdates } from './properties.js';
import {
  checkedPrimitive,
  dottedFields,
  type FieldJson,
  fieldNamed,
  FieldNumberer,
  fieldsAlong,
  invalid,
  isStruct,
  type SchemaJson,
  schemaJson,
  schemaUpdates,
  type StructJson,
} from './schema-json.js';
import type { TableVersion } from './table-version.js';
import type { Alteration } from './writable-table.js';

/** Properties that end in a column's name. Catalogs refuse those of a column that does not exist. */
const COLUMN_PROPERTY = /^(write\.(?:metadata\.metrics|parquet\.[\w-]+)\.column\.)(.+)$/s;

const REWRITE = 'To change what is inside a list or a map, use CREATE OR REPLACE TABLE ... AS.';

/** It has no updates if the table is as it should be. */
export function alterationProposal(table: TableVersion, alterations: readonly Alteration[]): Proposal {
  const draft = new Draft(table);
  for (const alteration of alterations) draft.apply(alteration);
  return { requirements: table.unchanged('schema', 'spec'), updates: draft.updates() };
}

/** Whether values that were stored as one type can be read as the other. */
export function canWiden(from: string, to: string): boolean {
  const [before, after] = [from, to].map((type) => /^decimal\((\d+), ?(\d+)\)$/.exec(type)?.map(Number));
  if (before && after) return before[2] === after[2] && Number(before[1]) <= Number(after[1]);
  return from === to || (from === 'int' && to === 'long') || (from === 'float' && to === 'double');
}

class Draft {
  private readonly schema: SchemaJson;
  private readonly numberer: FieldNumberer;
  private readonly properties: Map<string, string>;
  private spec: readonly PartitionField[] | undefined;

  constructor(private readonly table: TableVersion) {
    this.schema = schemaJson(table.metadata);
    this.numberer = new FieldNumberer(table.facts['last-column-id']);
    this.properties = new Map(Object.entries(table.properties));
  }

  apply(change: Alteration): void {
    switch (change.kind) {
      case 'addColumn':
        return this.add(change.path, change.type, change.ifNotExists);
      case 'dropColumn':
        return this.drop(change.path, change.ifExists);
      case 'renameColumn':
        return this.rename(change.path, change.name);
      case 'widenColumn':
        return this.widen(change.path, change.type);
      case 'allowNulls':
        return this.allowNulls(change.path);
      case 'partitionBy':
        this.spec = partitionFields(this.table, this.schema, change.partitionBy);
        return;
      case 'setProperties':
        for (const [key, value] of Object.entries(checkedProperties(change.properties))) {
          if (value === null) this.properties.delete(key);
          else this.properties.set(key, value);
        }
    }
  }

  updates(): Proposal['updates'] {
    const { table, schema, spec } = this;
    const { updates } = schemaUpdates(table.metadata, schema, this.numberer.lastId);
    if (updates.length > 0 || spec) checkNamesApart(schema, this.partitionFields());
    return [
      ...updates,
      ...(spec ? specUpdates(table, spec) : []),
      ...propertyUpdates(table.properties, Object.fromEntries(this.followingColumns())),
    ];
  }

  private add(path: readonly string[], type: FieldType, ifNotExists: boolean): void {
    const [parent, name] = [this.parentOf(path), present(path.at(-1), 'a name')];
    if (!fieldNamed(parent, name)) {
      parent.fields.push(...this.numberer.fields([{ name, type, isRequired: false }], path.length - 1));
    } else if (!ifNotExists) throw invalid(`${this.table.name} has a column ${path.join('.')} already`);
  }

  private drop(path: readonly string[], ifExists: boolean): void {
    const parent = this.parentOf(path);
    if (ifExists && !fieldNamed(parent, path.at(-1) ?? '')) return;
    const field = this.fieldAt(path);
    const why = parent.fields.length === 1 ? 'it is the only one' : this.useOf(field);
    if (why) throw invalid(`The column ${path.join('.')} of ${this.table.name} cannot be dropped: ${why}`);
    parent.fields.splice(parent.fields.indexOf(field), 1);
  }

  private useOf(field: FieldJson): string | undefined {
    const [ids, { facts }] = [idsIn(field), this.table];
    if (this.partitionFields().some(({ sourceId }) => ids.includes(sourceId ?? -1))) {
      return 'the table is or was partitioned by it';
    }
    const order = facts['sort-orders'].find((it) => it['order-id'] === facts['default-sort-order-id']);
    if (order?.fields.some((it) => ids.includes(it['source-id']))) return "the table's sort order uses it";
    return this.identifies(field) ? "it is one of the table's identifier fields" : undefined;
  }

  private rename(path: readonly string[], name: string): void {
    const field = this.fieldAt(path);
    const others = this.parentOf(path).fields.filter((it) => it !== field);
    if (name === '') throw invalid('A column needs a name');
    if (fieldNamed({ type: 'struct', fields: others }, name))
      throw invalid(`${this.table.name} has a column ${name} already`);
    field.name = name;
  }

  private widen(path: readonly string[], type: FieldType): void {
    const field = this.fieldAt(path);
    const from = typeof field.type === 'string' ? field.type : field.type.type;
    if (typeof type !== 'string' && type.kind === from) {
      const advice = from === 'struct' ? 'Name the field, as in ALTER s.field TYPE BIGINT.' : REWRITE;
      throw new NunatakError('UNSUPPORTED', `The ${from} ${path.join('.')} cannot be changed as a whole. ${advice}`);
    }
    if (typeof type !== 'string' || !canWiden(from, type)) {
      throw invalid(
        `The column ${path.join('.')} cannot change from ${from} to ${typeof type === 'string' ? type : type.kind}. ` +
          'Iceberg can only widen INTEGER to BIGINT, FLOAT to DOUBLE, and a DECIMAL to more digits of the same scale',
      );
    }
    if (!canWiden(type, from)) field.type = checkedPrimitive(field.name, type);
  }

  private allowNulls(path: readonly string[]): void {
    const field = this.fieldAt(path);
    if (this.identifies(field))
      throw invalid(`The column ${path.join('.')} identifies rows, and so must stay NOT NULL`);
    field.required = false;
  }

  /** The properties, of which those of a column are renamed or dropped with it. */
  private followingColumns(): [string, string][] {
    const before = new Map(dottedFields(schemaJson(this.table.metadata)));
    const after = new Map(dottedFields(this.schema).map(([name, { id }]) => [id, name]));
    return [...this.properties].flatMap(([key, value]): [string, string][] => {
      const [, prefix, column = ''] = COLUMN_PROPERTY.exec(key) ?? [];
      const field = before.get(column);
      if (!prefix || !field) return [[key, value]];
      const name = after.get(field.id);
      return name === undefined ? [] : [[prefix + name, value]];
    });
  }

  private identifies(field: FieldJson): boolean {
    return idsIn(field).some((id) => this.schema['identifier-field-ids'].includes(id));
  }

  private partitionFields(): PartitionField[] {
    return [...everyPartitionField(this.table), ...(this.spec ?? [])];
  }

  private fieldAt(path: readonly string[]): FieldJson {
    return present(fieldsAlong(this.schema, path).at(-1), 'a column');
  }

  private parentOf(path: readonly string[]): StructJson {
    const above = path.slice(0, -1);
    const type = fieldsAlong(this.schema, above).at(-1)?.type ?? this.schema;
    if (!isStruct(type)) throw invalid(`The column ${above.join('.')} is not a struct`);
    return type;
  }
}

function idsIn(field: FieldJson): number[] {
  return dottedFields({ type: 'struct', fields: [field] }).map(([, { id }]) => id);
}
