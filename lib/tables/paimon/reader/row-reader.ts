/** Reads the stored rows of some files, less those that their deletion vectors name. */
import { present } from '../../../basics/collections.js';
import { fileConstant } from '../../../sql/read-files.js';
import { parseValue } from '../../bounds.js';
import type { Field } from '../../fields/field.js';
import type { SchemaNode } from '../../parquet/parquet-footer.js';
import type { TablePredicate } from '../../predicate.js';
import { maskJoin, masksOfVectors, type Numbering, numberRows, ROW_TAG } from '../../reading/deleted-rows.js';
import { decodeDeletionVector, MAGIC, type Stretch } from '../../reading/deletion-vector.js';
import { countedFooter, type Layout, layoutsSql, type OpenFile, openLaidOut, type Tag } from '../../reading/layout.js';
import type { ColumnSource, TaskFiles } from '../../reading/task-files.js';
import { nullOf, sqlType } from '../metadata/types.js';
import type { BranchRead, DataFileRead, UnitRead, Vector } from '../paimon-read.js';
import { Projection } from './projection.js';

/** The columns that only a file of a table with a primary key has. */
export const KIND: Field = { id: -1, name: '_VALUE_KIND', isRequired: true, type: 'tinyint' };
export const SEQUENCE_NUMBER: Field = { id: -2, name: '_SEQUENCE_NUMBER', isRequired: true, type: 'long' };

export interface Source extends Pick<UnitRead, 'partition' | 'rows'> {
  readonly file: DataFileRead;
}

interface Filter {
  readonly predicate: TablePredicate;
  readonly mayProbe: boolean;
}

/** A vector's length in a manifest may leave out its own, and its checksum. */
const FRAME_BYTES = 8;

export class RowReader {
  private readonly layouts = new Map<string, Layout>();
  private readonly indexes: ReadonlyMap<number, number>;

  /** The columns are named `c0`, `c1` and so on, and the `system` ones as they are stored. */
  constructor(
    private readonly files: TaskFiles,
    private readonly read: BranchRead,
    private readonly columns: BranchRead['columns'],
    private readonly system: readonly Field[],
  ) {
    this.indexes = new Map(columns.map(({ position }, index) => [position, index]));
  }

  /** What can follow FROM, or nothing if no row can meet the filter. */
  async from<Each extends Source>(
    sources: readonly Each[],
    filter: Filter,
    tags: readonly Tag<Each>[] = [],
  ): Promise<string> {
    const opened = await Promise.all(sources.map(async (it) => ({ ...it, ...(await this.open(it, filter)) })));
    const kept = numberRows(opened.filter(({ runs }) => runs.length > 0));
    if (kept.length === 0) return '';
    const vectors = kept.flatMap(({ file: { vector }, base, span }) =>
      vector ? [{ base, span, load: () => this.stretchesOf(vector, span) }] : [],
    );
    const join = maskJoin([await masksOfVectors(vectors, this.files)]);
    const names = [...this.columns.map((_, index) => `c${index}`), ...this.system.map(({ name }) => name)];
    return `(${layoutsSql<(typeof kept)[number]>(kept, names, join ? [...tags, ROW_TAG] : tags)})${join}`;
  }

  private async open({ file, partition, rows }: Source, filter: Filter): Promise<OpenFile> {
    const { footer } = await countedFooter(this.files, file);
    const key = `${file.schema} ${footer.schemaId}`;
    const layout = this.layouts.get(key) ?? this.layOut(file, footer.schema);
    this.layouts.set(key, layout);
    const filledSource = (index: number): ColumnSource => {
      const { position, field } = present(this.columns[index], 'a column');
      const text = partition[this.read.partitionKeys.indexOf(position)];
      if (typeof text !== 'string') return { bounds: { nulls: file.totalRows } };
      const value = parseValue(sqlType(field), text);
      return { bounds: { min: value, max: value, nulls: 0 } };
    };
    const values = this.partitionColumns().map(
      ({ position }) => partition[this.read.partitionKeys.indexOf(position)] ?? null,
    );
    return openLaidOut(this.files, file, layout, { ...filter, rows, values, indexes: this.indexes, filledSource });
  }

  /** Files that were migrated from Hive lack them, so their values are the manifest's. */
  private partitionColumns(): BranchRead['columns'] {
    return this.columns.filter(({ position }) => this.read.partitionKeys.includes(position));
  }

  private layOut({ location, schema }: DataFileRead, nodes: readonly SchemaNode[]): Layout {
    const { fields, hasNanoseconds } = present(this.read.schemas[schema], 'a schema');
    const stored = new Map(fields.map((field) => [field.id, field]));
    const projection = new Projection(location, nodes, hasNanoseconds);
    const constants = this.partitionColumns();
    const columns = this.columns.map((column) => {
      const { position, field } = column;
      if (constants.includes(column)) return { sql: fileConstant(constants.indexOf(column)) };
      const was = stored.get(field.id);
      if (!was) return { sql: nullOf(field) };
      // A retraction may have its key only in the key's own columns, which a file in thin mode does without.
      return projection.column(
        field,
        was,
        this.read.keys.includes(position) ? [`_KEY_${was.name}`, was.name] : undefined,
      );
    });
    return {
      width: nodes.length,
      columns: [...columns, ...this.system.map((field) => projection.column(field, field))],
      constants: constants.map(({ field }) => sqlType(field)),
      keepsNanoseconds: hasNanoseconds,
    };
  }

  private async stretchesOf(
    { location, size, offset, length, rows }: Vector,
    span: Numbering['span'],
  ): Promise<Iterable<Stretch>> {
    const bytes = await this.files.read(
      { location, size },
      offset,
      Math.max(0, Math.min(length + FRAME_BYTES, size - offset)),
    );
    const isNarrow = bytes.length >= FRAME_BYTES && bytes.readUInt32BE(4) === MAGIC.narrow;
    const name = `The deletion vector at byte ${offset} of ${location}`;
    return decodeDeletionVector(
      name,
      isNarrow ? bytes : bytes.subarray(0, length),
      rows,
      span,
      isNarrow ? 'narrow' : 'wide',
    );
  }
}
