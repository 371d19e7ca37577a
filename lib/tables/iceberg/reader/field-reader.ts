/** Reads fields from Parquet files of any of a table's schemas. Data files and delete files are read alike. */
import { present } from '../../../basics/collections.js';
import { parseValue } from '../../bounds.js';
import { duckDbType, type Field, type MappedField } from '../../fields/field.js';
import { memberOf } from '../../fields/members.js';
import type { SchemaNode } from '../../parquet/parquet-footer.js';
import type { TablePredicate } from '../../predicate.js';
import { countedFooter, type Layout, type OpenFile, openLaidOut } from '../../reading/layout.js';
import type { ColumnSource, TaskFiles } from '../../reading/task-files.js';
import type { DataFileRead } from '../iceberg-read.js';
import { Projection } from './projection.js';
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
interface FieldLayout extends Layout {
  /** The field that each constant is the value of. */
  readonly constantIds: readonly number[];
}

export class FieldReader {
  private readonly layouts = new Map<string, FieldLayout>();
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
    const { constants = {} } = file;
    const { footer, rows } = await countedFooter(this.files, file);
    const key = [footer.schemaId, ...Object.keys(constants)].join();
    const layout = this.layouts.get(key) ?? this.layOut(file, footer.schema);
    this.layouts.set(key, layout);
    return openLaidOut(this.files, file, layout, {
      rows: file.rows,
      values: layout.constantIds.map((id) => constants[id] ?? null),
      predicate,
      indexes: this.indexes,
      mayProbe: isData,
      filledSource: (index) => filledSource(present(this.wanted[index], 'a field').field, constants, rows),
    });
  }

  private layOut({ location, constants = {} }: ReadableFile, schema: readonly SchemaNode[]): FieldLayout {
    const partitionIds = new Set(Object.keys(constants).map(Number));
    const projection = new Projection({ location, schema, partitionIds, mappedNames: this.mappedNames });
    const columns = this.wanted.map(({ field, depth = 0 }) => {
      const column = projection.column(field);
      return { ...column, sql: Array.from({ length: depth }).reduce<string>((sql) => memberOf(sql, 0), column.sql) };
    });
    return {
      width: schema.length,
      columns,
      constants: projection.constants.map(({ type }) => type),
      constantIds: projection.constants.map(({ id }) => id),
      keepsNanoseconds: projection.int96Type === 'TIMESTAMP_NS',
    };
  }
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
