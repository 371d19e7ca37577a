/**
 * Makes a table's fields from a file's columns. A field's id leads to its name in the schema that the file was written with,
 * and that name to a column. The ids in the file itself play no part, as older writers store none.
 */
import { NunatakError } from '../../../errors.js';
import { fileColumn } from '../../../sql/read-files.js';
import type { Field } from '../../fields/field.js';
import { memberOf, unannotatedVariant } from '../../fields/members.js';
import type { SchemaNode } from '../../parquet/parquet-footer.js';
import { convert, convertInt96, keepsValues } from '../../reading/conversions.js';
import type { ProjectedColumn } from '../../reading/layout.js';
import { type StoredType, storedTypeOf } from '../../reading/stored-type.js';
import { isWidening, nullOf, sqlType } from '../metadata/types.js';
import { castSql } from './casts.js';

/** How old versions of Hive named the columns of an ORC file. */
const UNNAMED = /^_col\d+$/;
const SMALL_INTEGER = /^(TINYINT|SMALLINT|INTEGER)$/;

export class Projection {
  constructor(
    private readonly location: string,
    private readonly nodes: readonly SchemaNode[],
    private readonly readsNanoseconds: boolean,
  ) {}

  /** `was` is the field in the file's schema, and `names` are those that its column may have, the best first. */
  column(field: Field, was: Field, names?: string[]): ProjectedColumn {
    const found = this.find(this.nodes, was, names);
    if (!found) return { sql: nullOf(field) };
    const [position, node] = found;
    const stored = storedTypeOf(node);
    const sql = this.read(fileColumn(position), stored, was, field, 0);
    if (stored.kind !== 'primitive' || !isWidening(was.type, field.type)) return { sql, position };
    return {
      sql,
      position,
      type: stored.name !== 'NULL' && keepsValues(stored.name, sqlType(field)) ? stored.name : undefined,
    };
  }

  /** Files that were migrated from Hive may spell a name in another case, or be older than the column. */
  private find(nodes: readonly SchemaNode[], was: Field, names = [was.name]): [number, SchemaNode] | undefined {
    for (const fold of [String, (name: string): string => name.toLowerCase()]) {
      for (const name of names) {
        const position = nodes.findIndex((node) => fold(node.name) === fold(name));
        const node = nodes[position];
        if (node) return [position, node];
      }
    }
    if (!was.isRequired && !nodes.every(({ name }) => UNNAMED.test(name))) return undefined;
    throw new NunatakError('BAD_DATA', `${this.location} lacks the field ${was.name}, which its schema has`);
  }

  /** Gives `value` itself where nothing differs, which leaves DuckDB free to push filters and parts of structs into the scan. */
  private read(value: string, stored: StoredType, was: Field, field: Field, depth: number): string {
    const [from, to, item] = [was.type, field.type, `e${depth}`];
    const cast = (sql: string): string => `CAST(${sql} AS ${sqlType(field)})`;
    if (stored.kind === 'primitive' && stored.name === 'NULL') return nullOf(field);
    const altered = (): never => {
      const change = `was ${sqlType(was)} when ${this.location} was written, and is now ${sqlType(field)}`;
      throw new NunatakError('UNSUPPORTED', `The field ${field.name} ${change}. That cast is not supported`);
    };
    if (typeof from === 'string' || typeof to === 'string') {
      if (typeof from !== 'string' || typeof to !== 'string') return altered();
      const sql = this.primitive(value, stored, was);
      if (sql) return castSql(sql, from, to) ?? altered();
    } else if (from.kind !== to.kind) {
      return altered();
    } else if (from.kind === 'struct' && to.kind === 'struct' && stored.kind === 'struct') {
      const parts = to.fields.map((member) => {
        const earlier = from.fields.find(({ id }) => id === member.id);
        const found = earlier && this.find(stored.children, earlier);
        if (!found) return nullOf(member);
        const [position, node] = found;
        return this.read(memberOf(value, position), storedTypeOf(node), earlier, member, depth);
      });
      const isSame =
        parts.length === stored.children.length &&
        stored.children.every(({ name }, at) => name === to.fields[at]?.name && parts[at] === memberOf(value, at));
      return isSame ? value : `CASE WHEN ${value} IS NOT NULL THEN ${cast(`row(${parts.join(', ')})`)} END`;
    } else if (from.kind === 'list' && to.kind === 'list' && stored.kind === 'list') {
      const sql = this.read(item, stored.element, from.element, to.element, depth + 1);
      return sql === item ? value : `list_transform(${value}, lambda ${item}: ${sql})`;
    } else if (from.kind === 'map' && to.kind === 'map' && stored.kind === 'map') {
      const [key, entry] = [memberOf(item, 0), memberOf(item, 1)];
      const keySql = this.read(key, stored.key, from.key, to.key, depth + 1);
      const entrySql = this.read(entry, stored.value, from.value, to.value, depth + 1);
      if (keySql === key && entrySql === entry) return value;
      return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: row(${keySql}, ${entrySql})))`;
    }
    const has = stored.kind === 'primitive' ? stored.name : `a ${stored.kind}`;
    throw new NunatakError(
      'BAD_DATA',
      `${this.location} stores the field ${was.name} as ${has}, but its schema says ${sqlType(was)}`,
    );
  }

  /** The stored value in the type that the file's schema gives it. */
  private primitive(value: string, stored: StoredType, was: Field): string | undefined {
    const type = sqlType(was);
    if (stored.kind === 'struct' && type === 'VARIANT') {
      const sql = unannotatedVariant(value, stored.children);
      if (sql) return sql;
      throw new NunatakError(
        'UNSUPPORTED',
        `${this.location} has the VARIANT ${was.name} shredded, which is not supported`,
      );
    }
    if (stored.kind !== 'primitive') return undefined;
    const { name } = stored;
    if (name === 'INT96') return convertInt96(value, this.readsNanoseconds, type, was.name);
    // ORC has no type for a time of day, and Avro none for small integers.
    if (name === 'INTEGER' && type === 'TIME') return `(TIME '00:00:00' + to_milliseconds(${value}))`;
    if (name !== type && SMALL_INTEGER.test(name) && SMALL_INTEGER.test(type)) return `CAST(${value} AS ${type})`;
    return convert(value, name, type);
  }
}
