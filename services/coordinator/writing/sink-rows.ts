/** From a query whose columns are as `WriteOrder` says to one whose columns are as a sink wants them. */
import { present } from '../../../lib/basics/collections.js';
import { isPartitioned, SINK_COLUMNS } from '../../../lib/protocol/sink.js';
import { PARTITION_COLUMN } from '../../../lib/protocol/task-spec.js';
import type { ColumnType } from '../../../lib/sql/column-type.js';
import { decodeColumn } from '../../../lib/sql/exchange-encoding.js';
import { fileColumn } from '../../../lib/sql/read-files.js';
import { partitionSql } from '../../../lib/sql/stage-sql.js';
import { partitionKeySql } from '../../../lib/tables/iceberg/writing/transform-sql.js';
import { checkedSql } from '../../../lib/tables/iceberg/writing/written-file-checks.js';
import type { WriteOrder } from './write-order.js';

const { value, partition, file, position, group, sortKey, isCounted } = SINK_COLUMNS;

export class SinkRows {
  /** The names of the sink's columns, in order. */
  readonly names: readonly string[];
  /** SQL for the sort key, if there is one. */
  readonly sortKey: string | undefined;
  private readonly keys: readonly (readonly [name: string, sql: string])[];
  private readonly columns: (readonly [name: string, sql: string])[] = [];
  /** With both inserts and deletes: SQL for the list that has `true` if a row is inserted, and `false` if it is deleted. */
  private readonly roles: string | undefined;

  /** `types` are those of the query's columns, which it gives as a result stores them. */
  constructor(
    private readonly order: WriteOrder,
    types: readonly ColumnType[],
  ) {
    const { table, inserts, deletes, arranged } = order;
    const { fields, partitionFields } = table.layout;
    const hasBoth = inserts && deletes;
    const width = inserts ? fields.length : 0;
    const expected = width + (deletes ? 2 : 0) + Number(hasBoth) + (arranged ? 2 : 0);
    if (types.length !== expected) throw new Error(`A write's query has ${types.length} columns, and not ${expected}`);
    const when = (role: string, sql: string): string => (hasBoth ? `CASE WHEN ${role} THEN ${sql} END` : sql);

    // Exchanges store the types that Iceberg has as they are.
    for (const [at, field] of (inserts ? fields : []).entries())
      this.columns.push([value(at), when('is_inserted', checkedSql(field, fileColumn(at)))]);
    const [givenFile, givenPosition, flag] = [fileColumn(width), fileColumn(width + 1), fileColumn(width + 2)];
    if (deletes) {
      this.columns.push([file, when('NOT is_inserted', givenFile)], [position, when('NOT is_inserted', givenPosition)]);
    }
    if (arranged) {
      this.columns.push([group, when('is_inserted', fileColumn(expected - 2))], [sortKey, fileColumn(expected - 1)]);
      this.sortKey = decodeColumn(present(types.at(-1), 'a sort key'), sortKey);
    }
    this.columns.push([isCounted, hasBoth ? `is_inserted OR ${flag} IS NOT true` : 'true']);
    if (hasBoth) {
      const isDeleted = `${givenFile} IS NOT NULL`;
      this.roles = `CASE WHEN ${flag} AND ${isDeleted} THEN [true, false] WHEN ${flag} THEN [true] WHEN ${isDeleted} THEN [false] END`;
    }
    this.keys = (inserts ? partitionFields : []).map((it, at) => [partition(at), partitionKeySql(fields, it, value)]);
    this.names = [...this.columns, ...this.keys].map(([name]) => name);
  }

  /** A row that is neither inserted nor deleted is dropped. */
  sql(query: string): string {
    let from = `(${query})`;
    if (this.roles) from = `(SELECT *, unnest(${this.roles}) AS is_inserted FROM ${from})`;
    else if (this.order.deletes) from += ` WHERE ${fileColumn(0)} IS NOT NULL`;
    const list = (columns: typeof this.keys): string => columns.map(([name, sql]) => `${sql} AS ${name}`).join(', ');
    const rows = `SELECT ${list(this.columns)} FROM ${from}`;
    return this.keys.length > 0 ? `SELECT *, ${list(this.keys)} FROM (${rows})` : rows;
  }

  /**
   * The same rows, each with the number of a bucket: one of the first `buckets` for an inserted row, by its partition and group,
   * and one of the next `buckets` for a deleted row, by its file.
   */
  bucketedSql(query: string, buckets: number): string {
    const { table, inserts, deletes, arranged } = this.order;
    const keys = this.keys.map(([name]) => name);
    const ofPartition = inserts && isPartitioned(table.layout) ? partitionSql(keys, buckets, false) : '0';
    const inserted = arranged ? `(${group} + ${ofPartition}) % ${buckets}` : ofPartition;
    const deleted = `${buckets} + ${partitionSql([file], buckets, false)}`;
    const bucket = deletes ? `CASE WHEN ${file} IS NULL THEN ${inserted} ELSE ${deleted} END` : inserted;
    return `SELECT *, ${bucket} AS ${PARTITION_COLUMN} FROM (${this.sql(query)})`;
  }
}
