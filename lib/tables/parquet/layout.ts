/** Where everything in a Parquet file lies. */
import { firstIndex, present, sum } from '../../basics/collections.js';
import type { Range } from '../../basics/ranges.js';
import { NunatakError } from '../../errors.js';
import { TRAILER_BYTES, trailerOf } from '../../formats/parquet-format.js';
import { type Footer, type FooterChunk, leavesOf, parseFooter, type RawRowGroup } from './parquet-footer.js';
import type { SchemaNode } from './parquet-footer.js';
import { zeroNumbers } from './thrift.js';

/** One top-level column in one row group. */
export interface ChunkLayout {
  readonly statistics: FooterChunk;
  /** One for each of a nested column's leaves. */
  readonly pages: readonly Range[];
  /** The rest is only for a column that is not nested. */
  readonly pageIndex?: { readonly bounds: Range; readonly offsets: Range };
  readonly bloomFilter?: Range;
}

export interface RowGroupLayout {
  readonly rows: Range;
  readonly chunks: readonly ChunkLayout[];
}

export interface Layout {
  readonly footer: Footer;
  readonly rows: number;
  readonly rowGroups: readonly RowGroupLayout[];
}

/** FileMetaData.row_groups, RowGroup.columns, ColumnChunk.meta_data, ColumnMetaData.bloom_filter_offset. */
const BLOOM_FILTER_OFFSETS = [4, 1, 3, 14];

/** `bytes` are the footer of a file of this size. */
export function layoutOf(name: string, size: number, bytes: Uint8Array): Layout {
  const { footer, raw } = parseFooter(name, bytes);
  const dataEnd = size - TRAILER_BYTES - bytes.length;
  const starts = Float64Array.from([...raw.field_4.flatMap(startsOf), dataEnd].filter((at) => at <= dataEnd)).sort();
  const nextStart = (from: number): number =>
    starts[firstIndex(starts.length, (at) => (starts[at] ?? 0) >= from)] ?? dataEnd;
  const within = (offset?: bigint, length = 0): Range | undefined =>
    offset && offset > 0 && length > 0 && Number(offset) + length <= dataEnd
      ? [Number(offset), Number(offset) + length]
      : undefined;

  const widths = footer.schema.map(countLeaves);
  let nextRow = 0;
  const rowGroups = raw.field_4.map((group, index): RowGroupLayout => {
    const { rows, chunks } = present(footer.rowGroups[index], 'a row group');
    // Some writers understate a chunk's length. DuckDB reads on regardless, and would take a hole for the last values.
    const pages = leavesOf(group).map(({ start, bytes: length }): Range => {
      if (rows === 0 || (start > 0 && start < dataEnd)) return [start, nextStart(start + Math.max(1, length))];
      throw new NunatakError('BAD_DATA', `${name} is corrupt: its footer places a column outside the file`);
    });
    let nextLeaf = 0;
    const layouts = chunks.map((statistics, position): ChunkLayout => {
      const first = nextLeaf;
      nextLeaf += widths[position] ?? 0;
      const chunk = footer.columns[position]?.physical && group.field_1[first];
      const { field_14: bloom, field_15: bloomLength } = chunk?.field_3 ?? {};
      const [offsets, bounds] = [within(chunk?.field_4, chunk?.field_5), within(chunk?.field_6, chunk?.field_7)];
      return {
        statistics,
        pages: pages.slice(first, nextLeaf),
        pageIndex: offsets && bounds && { bounds, offsets },
        bloomFilter: bloom ? within(bloom, bloomLength ?? nextStart(Number(bloom) + 1) - Number(bloom)) : undefined,
      };
    });
    return { rows: [nextRow, (nextRow += rows)], chunks: layouts };
  });
  return { footer, rows: nextRow, rowGroups };
}

/** For a file that is decoded, of which nothing is read in place. */
export function layoutOfStripes(footer: Footer): Layout {
  let nextRow = 0;
  const rowGroups = footer.rowGroups.map(({ rows, chunks }): RowGroupLayout => ({
    rows: [nextRow, (nextRow += rows)],
    chunks: chunks.map((statistics) => ({ statistics, pages: [] })),
  }));
  return { footer, rows: nextRow, rowGroups };
}

/**
 * The end of a sparse copy, which is put after the file's own. DuckDB probes the bloom filters even of row groups that it
 * goes on to skip, so they must all be fetched or else all be hidden.
 */
export function footerWithoutBloomFilters(bytes: Uint8Array): Buffer {
  const end = Buffer.allocUnsafeSlow(bytes.length + TRAILER_BYTES);
  end.set(bytes);
  zeroNumbers(end, BLOOM_FILTER_OFFSETS);
  end.set(trailerOf(bytes), bytes.length);
  return end;
}

function startsOf(group: RawRowGroup): number[] {
  const indexes = group.field_1.flatMap((chunk) => [chunk.field_3?.field_14, chunk.field_4, chunk.field_6]);
  return [...leavesOf(group).map(({ start }) => start), ...indexes.map((offset) => Number(offset ?? 0))];
}

function countLeaves({ children }: SchemaNode): number {
  return children.length === 0 ? 1 : sum(children, countLeaves);
}
