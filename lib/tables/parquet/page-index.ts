import { lengthOf, type Range } from '../../basics/ranges.js';
import type { Bounds } from '../bounds.js';
import { boundsOfChunk } from './parquet-bounds.js';
import type { FooterColumn } from './parquet-footer.js';
import { readThrift } from './thrift.js';

export interface Page {
  /** By their numbers in the file. */
  readonly rows: Range;
  readonly bounds: Bounds;
}

/** parquet.thrift's `ColumnIndex`: which pages are all NULL, their least and greatest values, and their NULLs. */
interface RawColumnIndex {
  field_1: boolean[];
  field_2: Uint8Array[];
  field_3: Uint8Array[];
  field_5?: bigint[];
}

/** parquet.thrift's `OffsetIndex`, with each page's first row. */
interface RawOffsetIndex {
  field_1: { field_3: bigint }[];
}

/** The pages of a chunk that holds `rows`, in order. There are none when its index makes no sense, since it is not needed. */
export function pagesOf(
  index: { readonly bounds: Uint8Array; readonly offsets: Uint8Array },
  rows: Range,
  column: FooterColumn,
  type: string,
): Page[] {
  try {
    const {
      field_1: isNull,
      field_2: least,
      field_3: most,
      field_5: counts,
    } = readThrift(index.bounds) as RawColumnIndex;
    const starts = (readThrift(index.offsets) as RawOffsetIndex).field_1.map((page) => rows[0] + Number(page.field_3));
    if (starts[0] !== rows[0] || [isNull, least, most, counts ?? most].some(({ length }) => length !== starts.length))
      return [];
    const pages = starts.map((start, at): Page => {
      const range = [start, starts[at + 1] ?? rows[1]] as const;
      const nulls = Number(counts?.[at] ?? -1);
      // A writer with no statistics for a page may mark it as all NULL, or give it empty bounds.
      if (isNull[at]) return { rows: range, bounds: nulls === lengthOf(range) ? { nulls } : {} };
      const statistics = { min: least[at], max: most[at]?.length ? most[at] : undefined };
      const known = nulls >= 0 && nulls < lengthOf(range) ? nulls : undefined;
      return { rows: range, bounds: boundsOfChunk({ ...statistics, nulls: known }, column, type) };
    });
    return pages.every((page) => lengthOf(page.rows) > 0) ? pages : [];
  } catch {
    return [];
  }
}
