/** What is kept of one table's statistics. Values are text, as DuckDB prints them in UTC. */
import { z } from 'zod';

export const STATISTICS_FORMAT = 1;

const columnSchema = z.object({
  name: z.string(),
  type: z.string(),
  /** As the table's `Lineage` gave it, like `contents`. */
  columnId: z.string(),
  contents: z.string(),
  source: z.enum(['analyze', 'change', 'query']),
  collectedAt: z.number(),
  tableRows: z.number(),
  /** The part of the table that the figures are of, and how much of that was read. */
  files: z.number(),
  isWhole: z.boolean(),
  rows: z.number(),
  rowsRead: z.number(),
  storedBytes: z.number(),
  nulls: z.number(),
  distinct: z.number().optional(),
  /** Extrapolated to all of the table. */
  tableDistinct: z.number().optional(),
  min: z.string().optional(),
  max: z.string().optional(),
  averageBytes: z.number().optional(),
  quantiles: z.array(z.string()),
  /** Each with its share of the rows. */
  common: z.array(z.tuple([z.string(), z.number()])),
  /** In the order of their bytes. Null when a column has turned out not to suit one. */
  dictionary: z.array(z.string()).nullish(),
});

export const statisticsSchema = z.object({
  table: z.object({ catalog: z.string(), schema: z.string(), name: z.string() }),
  tableId: z.string(),
  columns: z.array(columnSchema),
});

export type ColumnRecord = z.infer<typeof columnSchema>;
export type StatisticsRecord = z.infer<typeof statisticsSchema>;

/** Under what NATS takes in a message, however badly it compresses. */
const LARGEST_RECORD_BYTES = 900_000;

/** The columns take the place of any that have their names. Where that is too much, the oldest lose their lists, and then go. */
export function withColumns(record: StatisticsRecord, columns: readonly ColumnRecord[]): StatisticsRecord {
  const names = new Set(columns.map(({ name }) => name));
  const others = record.columns.filter(({ name }) => !names.has(name)).sort((a, b) => b.collectedAt - a.collectedAt);
  let room = LARGEST_RECORD_BYTES;
  const fits = (bytes: number): boolean => bytes <= room && (room -= bytes) >= 0;
  const kept = [...columns, ...others].filter((it) => fits(bytesOf(withoutLists(it))));
  return {
    ...record,
    columns: kept.map((it) => (fits(bytesOf(it) - bytesOf(withoutLists(it))) ? it : withoutLists(it))),
  };
}

function withoutLists(column: ColumnRecord): ColumnRecord {
  return { ...column, quantiles: [], common: [], dictionary: column.dictionary && null };
}

function bytesOf(column: ColumnRecord): number {
  return Buffer.byteLength(JSON.stringify(column));
}
