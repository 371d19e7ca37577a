/**
 * Makes fields from a file's columns, by Iceberg's rules of column projection. Every stored value is reached by position,
 * since DuckDB ignores the case of names and alters those that repeat.
 */
import { groupBy } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import { foldName, quoteText } from '../../../sql/quote.js';
import { fileColumn, fileConstant, ROW_NUMBER } from '../../../sql/read-files.js';
import { duckDbType, type Field, type FieldValue } from '../../fields/field.js';
import { memberOf, unannotatedVariant } from '../../fields/members.js';
import type { SchemaNode } from '../../parquet/parquet-footer.js';
import { convert, convertInt96, hasNanoseconds, keepsValues } from '../../reading/conversions.js';
import type { ProjectedColumn } from '../../reading/layout.js';
import { type StoredType, storedTypeOf } from '../../reading/stored-type.js';
import { POSITION_FIELD } from './row-id.js';

export interface ProjectedFile {
  readonly location: string;
  readonly schema: readonly SchemaNode[];
  /** The ids of the fields for which the manifest has a value. */
  readonly partitionIds: ReadonlySet<number>;
  /** By field id, the names that stand for it in columns without an id. Absent if the table has no mapping. */
  readonly mappedNames?: ReadonlyMap<number, readonly string[]>;
}

interface Match {
  readonly node: SchemaNode;
  readonly position: number;
}

/** `place` is where the field was among its parent's when they were first numbered. */
type Finder = (field: Field, place: number) => Match | undefined;

export class Projection {
  /** The partition values that the SQL uses, in the order of their `fileConstant`s. */
  readonly constants: { readonly id: number; readonly type: string }[] = [];
  /** How DuckDB must read INT96. It has one way for a whole file. */
  int96Type: string | undefined;
  private readonly isUnmapped: boolean;
  private readonly find: Finder;

  constructor(private readonly file: ProjectedFile) {
    this.isUnmapped = !file.mappedNames && file.schema.every((node) => idOf(node) === undefined);
    this.find = this.finder(file.schema);
  }

  column(field: Field): ProjectedColumn {
    if (field.id === POSITION_FIELD.id) return { sql: `CAST(${ROW_NUMBER} AS BIGINT)` };
    const match = this.find(field, field.id - 1);
    if (!match) return { sql: this.missing(field) };
    const stored = storedTypeOf(match.node);
    const sql = this.read(fileColumn(match.position), stored, field);
    if (stored.kind !== 'primitive') return { sql, position: match.position };
    const wanted = duckDbType(field);
    const type = stored.name === 'BLOB' && wanted === 'VARCHAR' ? wanted : stored.name;
    const hasStatistics = type !== 'NULL' && keepsValues(type, wanted);
    return { sql, position: match.position, type: hasStatistics ? type : undefined };
  }

  /** A field is found by its id. Failing that, a partition value comes before the name mapping. */
  private finder(nodes: readonly SchemaNode[]): Finder {
    if (this.isUnmapped) return this.unmappedFinder(nodes);
    const matches = groupBy(
      nodes.map((node, position) => ({ node, position })),
      ({ node }) => idOf(node) ?? node.name,
    );
    return ({ id, name, type }) => {
      if (type === 'unknown') return undefined;
      const names = this.file.partitionIds.has(id) ? [] : this.file.mappedNames?.get(id);
      const [match, another] = matches.get(id) ?? [...new Set(names)].flatMap((each) => matches.get(each) ?? []);
      if (another) throw this.misfit(`has more than one column for the field ${name} (id ${id})`);
      return match;
    };
  }

  /** With neither ids nor a mapping, Spark matches columns by position and Trino by name. A field is read if those agree. */
  private unmappedFinder(nodes: readonly SchemaNode[]): Finder {
    const positions = new Map(nodes.map(({ name }, position) => [foldName(name), position]));
    return ({ id, name, type }, position) => {
      if (type === 'unknown' || this.file.partitionIds.has(id)) return undefined;
      const node = nodes[position];
      if (positions.get(foldName(name)) === (node && position)) return node && { node, position };
      throw this.misfit(
        `has no field ids, and the table has no property schema.name-mapping.default to find ${name} by`,
      );
    };
  }

  /** Gives `value` itself where nothing differs, which leaves DuckDB free to push filters and parts of structs into the scan. */
  private read(value: string, stored: StoredType, field: Field): string {
    const { type } = field;
    const cast = (sql: string): string => `CAST(${sql} AS ${duckDbType(field)})`;
    if (type === 'unknown' || (stored.kind === 'primitive' && stored.name === 'NULL')) return cast('NULL');
    const item = `e${field.id >>> 0}`;

    if (typeof type === 'string') {
      const sql = this.primitive(value, stored, field);
      if (sql) return sql;
    } else if (type.kind === 'struct' && stored.kind === 'struct') {
      const parts = this.members(type.fields, stored.children, (position) => memberOf(value, position));
      const isSame =
        parts.length === stored.children.length &&
        parts.every((sql, at) => sql === memberOf(value, at) && stored.children[at]?.name === type.fields[at]?.name);
      return isSame ? value : `CASE WHEN ${value} IS NOT NULL THEN ${cast(`row(${parts.join(', ')})`)} END`;
    } else if (type.kind === 'list' && stored.kind === 'list') {
      const sql = this.element(item, stored, type.element);
      return sql === item ? value : `list_transform(${value}, lambda ${item}: ${sql})`;
    } else if (type.kind === 'map' && stored.kind === 'map') {
      const [key, entry] = [memberOf(item, 0), memberOf(item, 1)];
      const pair = `${this.read(key, stored.key, type.key)}, ${this.read(entry, stored.value, type.value)}`;
      if (pair === `${key}, ${entry}`) return value;
      return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: row(${pair})))`;
    }
    const [has, wants] = [stored.kind === 'primitive' ? stored.name : `a ${stored.kind}`, duckDbType(field)];
    throw this.misfit(`stores the field ${field.name} (id ${field.id}) as ${has}, which cannot be read as ${wants}`);
  }

  private primitive(value: string, stored: StoredType, field: Field): string | undefined {
    const wanted = duckDbType(field);
    if (stored.kind === 'struct' && wanted === 'VARIANT') return unannotatedVariant(value, stored.children);
    if (stored.kind !== 'primitive') return undefined;
    if (stored.name !== 'INT96') return convert(value, stored.name, wanted);
    const type = hasNanoseconds(wanted) ? 'TIMESTAMP_NS' : 'TIMESTAMP';
    if ((this.int96Type ??= type) !== type) {
      const what = 'has INT96 columns for fields of both microseconds and nanoseconds, which one query cannot read';
      throw new NunatakError('UNSUPPORTED', `${this.file.location} ${what}`);
    }
    return convertInt96(value, hasNanoseconds(wanted), wanted, field.name);
  }

  private members(fields: readonly Field[], nodes: readonly SchemaNode[], at: (position: number) => string): string[] {
    const find = this.finder(nodes);
    return fields.map((field, place) => {
      const match = find(field, place);
      return match ? this.read(at(match.position), storedTypeOf(match.node), field) : this.missing(field);
    });
  }

  private element(item: string, { element, wrapper }: StoredType & { kind: 'list' }, field: Field): string {
    const { id, type } = field;
    if (!wrapper || wrapper.children[0]?.fieldId === id || typeof type === 'string' || type.kind !== 'struct')
      return this.read(item, element, field);
    return `CAST(row(${this.members(type.fields, wrapper.children, () => item).join(', ')}) AS ${duckDbType(field)})`;
  }

  private missing(field: Field): string {
    if (field.isRequired && (field.initialDefault ?? null) === null && this.partitionIdsIn(field).length === 0)
      throw this.misfit(`lacks the required field ${field.name} (id ${field.id})`);
    return this.filled(field, field.initialDefault ?? null);
  }

  private filled(field: Field, value: FieldValue): string {
    const { id, type } = field;
    if (this.file.partitionIds.has(id)) return fileConstant(this.constants.push({ id, type: duckDbType(field) }) - 1);
    const cast = (sql: string): string => `CAST(${sql} AS ${duckDbType(field)})`;
    if (typeof value === 'string') return cast(quoteText(value));
    if (typeof type === 'string' || (value === null && this.partitionIdsIn(field).length === 0)) return cast('NULL');
    const items = value ?? [];
    switch (type.kind) {
      case 'struct': {
        const parts = type.fields.map((child, at) => this.filled(child, value ? (items[at] ?? null) : null));
        const struct = cast(`row(${parts.join(', ')})`);
        // Without a default, it is there only to hold a partition value.
        return value
          ? struct
          : `CASE WHEN ${parts.map((sql) => `(${sql}) IS NOT NULL`).join(' OR ')} THEN ${struct} END`;
      }
      case 'list':
        return cast(`[${items.map((item) => this.filled(type.element, item)).join(', ')}]`);
      case 'map': {
        const side = (part: Field, at: number): string =>
          `[${items.map((pair) => this.filled(part, pair?.[at] ?? null)).join(', ')}]`;
        return cast(`map(${side(type.key, 0)}, ${side(type.value, 1)})`);
      }
    }
  }

  private partitionIdsIn({ id, type }: Field): number[] {
    if (this.file.partitionIds.has(id)) return [id];
    const children = typeof type !== 'string' && type.kind === 'struct' ? type.fields : [];
    return children.flatMap((child) => this.partitionIdsIn(child));
  }

  private misfit(what: string): NunatakError {
    return new NunatakError('BAD_DATA', `${this.file.location} ${what}`);
  }
}

/** Some writers store -1 for none. */
function idOf({ fieldId = -1 }: SchemaNode): number | undefined {
  return fieldId < 0 ? undefined : fieldId;
}
