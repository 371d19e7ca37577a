/** Reads fields from Parquet files of any of a table's schemas. Data files and delete files are read alike. */
import { present, sum, unique } from '../../../collections.js';
import { NunatakError } from '../../../errors.js';
import {
  fileConstant,
  type FileGroup,
  type FileRead,
  groupInOrder,
  numbered,
  readFilesSql,
  ROW_NUMBER,
} from '../../../sql/read-files.js';
import { parseValue } from '../../bounds.js';
import type { SchemaNode } from '../../files/parquet-footer.js';
import type { TablePredicate } from '../../predicate.js';
import type { ColumnSource, TaskFiles, Wish } from '../../reading/task-files.js';
import type { DataFileRead } from '../iceberg-read.js';
import { duckDbType, type Field, type MappedField } from '../field.js';
import { memberOf, type ProjectedColumn, Projection } from './projection.js';
import { POSITION_FIELD } from './row-id.js';

export interface WantedField {
  readonly field: Field;
  /** The value lies this many structs down, each with a single field. */
  readonly depth?: number;
  /** The column by which the predicate knows it. */
  readonly position?: number;
}

type ReadableFile = Pick<DataFileRead, 'location' | 'size' | 'version' | 'rows' | 'constants'> & { totalRows?: number };

/** Files with the same schema and the same kinds of partition values share one. */
interface Layout {
  readonly width: number;
  readonly columns: readonly ProjectedColumn[];
  readonly projection: Projection;
}

export interface OpenFile {
  readonly layout: Layout;
  /** None when no row can meet the predicate. */
  readonly runs: readonly FileRead[];
}

/** A further output column. `sql` makes it from a BIGINT of the file's own. */
export interface Tag<File> {
  readonly name: string;
  valueOf(file: File): number;
  sql?(value: string): string;
}

export class FieldReader {
  private readonly layouts = new Map<string, Layout>();
  private readonly mappedNames: Map<number, readonly string[]> | undefined;
  private readonly indexes: ReadonlyMap<number | undefined, number>;

  constructor(
    private readonly files: TaskFiles,
    private readonly wanted: readonly WantedField[],
    mapping?: readonly MappedField[],
  ) {
    this.mappedNames = mapping && new Map();
    const add = ({ id, names, fields }: MappedField): void => {
      if (id !== undefined) this.mappedNames?.set(id, names);
      fields?.forEach(add);
    };
    mapping?.forEach(add);
    this.indexes = new Map(wanted.map(({ position }, index) => [position, index]));
  }

  /** `isData` lets the leaf rule rows out by the query's own filter, which says nothing of a delete file's. */
  async open(file: ReadableFile, predicate: TablePredicate, isData = false): Promise<OpenFile> {
    const { location, size, version, constants = {} } = file;
    const footer = await this.files.footer({ location, size, version });
    const rows = sum(footer.rowGroups, (group) => group.rows);
    if (rows !== (file.totalRows ?? rows))
      throw new NunatakError('BAD_DATA', `${location} has ${rows} rows, but its manifest says ${file.totalRows}`);

    const key = [footer.schemaId, ...Object.keys(constants)].join();
    const layout = this.layouts.get(key) ?? this.layOut(file, footer.schema);
    this.layouts.set(key, layout);
    const sourceOf = (column: number): ColumnSource | undefined => {
      const index = this.indexes.get(column);
      if (index === undefined) return undefined;
      const { position, type } = present(layout.columns[index], 'a column');
      if (position !== undefined) return type === undefined ? undefined : { position, type };
      return filledSource(present(this.wanted[index], 'a field').field, constants, rows);
    };
    const columns = unique(layout.columns.flatMap(({ position }) => position ?? []));
    const values = layout.projection.constants.map(({ id }) => constants[id] ?? null);
    const withValues = (runs: readonly FileRead[]): FileRead[] => runs.map((run) => ({ ...run, values }));
    const columnOf = (column: number): ProjectedColumn =>
      present(layout.columns[this.indexes.get(column) ?? -1], 'a column');
    const probe: Wish['probe'] = {
      positionOf: (column) => columnOf(column).position,
      sql(probed, runs) {
        const select = [...probed.map((column) => columnOf(column).sql), ROW_NUMBER];
        const group = { ...groupOf(layout), select, files: withValues(runs) };
        return readFilesSql({ columns: numbered(select), groups: [group] });
      },
    };
    const wish = { columns, rows: file.rows, filter: { predicate, sourceOf }, probe: isData ? probe : undefined };
    return { layout, runs: withValues(await this.files.want({ location, size, version }, wish)) };
  }

  /** A SELECT for the wanted fields, under `names`, and then the tags. There must be some run to read. */
  sql<File extends OpenFile>(
    files: readonly File[],
    names: readonly string[],
    tags: readonly Tag<File>[] = [],
  ): string {
    const groups = groupInOrder(files, ({ layout }) => layout).map((group) => {
      const { columns, projection } = group[0].layout;
      const plain = groupOf(group[0].layout);
      const tagged = tags.map((tag, index) => {
        const value = fileConstant(projection.constants.length + index);
        return tag.sql?.(value) ?? value;
      });
      return {
        ...plain,
        constants: [...plain.constants, ...tags.map(() => 'BIGINT')],
        select: [...columns.map(({ sql }) => sql), ...tagged],
        files: group.flatMap((file) => {
          const own = tags.map((tag) => `${tag.valueOf(file)}`);
          return file.runs.map((run) => ({ ...run, values: [...(run.values ?? []), ...own] }));
        }),
      };
    });
    const columns = [...names, ...tags.map(({ name }) => name)].map((name) => ({ name, prototype: 'NULL' }));
    return readFilesSql({ columns, groups });
  }

  private layOut({ location, constants = {} }: ReadableFile, schema: readonly SchemaNode[]): Layout {
    const partitionIds = new Set(Object.keys(constants).map(Number));
    const projection = new Projection({ location, schema, partitionIds, mappedNames: this.mappedNames });
    const columns = this.wanted.map(({ field, depth = 0 }) => {
      const column = projection.column(field);
      return { ...column, sql: Array.from({ length: depth }).reduce<string>((sql) => memberOf(sql, 0), column.sql) };
    });
    return { width: schema.length, columns, projection };
  }
}

function groupOf({ width, projection }: Layout): Omit<FileGroup, 'select' | 'files'> {
  return {
    width,
    constants: projection.constants.map(({ type }) => type),
    keepsNanoseconds: projection.int96Type === 'TIMESTAMP_NS',
  };
}

function filledSource(
  field: Field,
  constants: NonNullable<DataFileRead['constants']>,
  rows: number,
): ColumnSource | undefined {
  // A struct may be made up to hold a partition value.
  if (typeof field.type !== 'string' || field.id === POSITION_FIELD.id) return undefined;
  const text = field.id in constants ? constants[field.id] : field.initialDefault;
  if (typeof text !== 'string') return { bounds: { nulls: rows } };
  const value = parseValue(duckDbType(field), text);
  return { bounds: { min: value, max: value, nulls: 0 } };
}
