/** An Avro file as a table's data. It has no index, so its blocks are counted by reading it through. */
import { present } from '../../basics/collections.js';
import { lengthOf, type Range } from '../../basics/ranges.js';
import { isSliceOver, nextSlice } from '../../basics/time-slices.js';
import { LIMITS } from '../../limits.js';
import { countLeaves } from '../columns/column.js';
import { type Decodable, type FileSource, GROUP_ROWS, type Job } from '../columns/decodable.js';
import { FileFault } from '../columns/faults.js';
import { type AvroColumn, columnsOf } from './columns.js';
import { readBlock, readHeader } from './container.js';
import { AvroError, Cursor, CUT_SHORT } from './cursor.js';
import type { AvroType } from './schema.js';

const WINDOW_BYTES = 4 * 1024 * 1024;
const STRIPE_BYTES = 8 * 1024 * 1024;

/** Decodes some columns of a run of blocks, as one row group. */
export interface AvroJob extends Job {
  readonly format: 'avro';
  readonly columns: readonly { readonly position: number; readonly column: AvroColumn }[];
  readonly ranges: readonly [Range];
  readonly schema: AvroType;
  readonly codec: string;
  readonly sync: Uint8Array;
}

export async function openAvro(source: FileSource): Promise<Decodable> {
  const window = new Window(source);
  const { schema, codec, sync } = await window.next(readHeader);
  const columns = columnsOf(schema);
  const mostRuns = LIMITS.stripeColumns / countLeaves(columns);
  const runs: { rows: number; range: Range }[] = [];
  while (window.offset < source.size) {
    if (isSliceOver()) await nextSlice();
    const start = window.offset;
    const { count } = await window.next((cursor) => readBlock(cursor, sync));
    if (count > LIMITS.metadataBytes) throw new AvroError('has a damaged block');
    const last = runs.at(-1);
    if (last && last.rows + count <= GROUP_ROWS && lengthOf(last.range) < STRIPE_BYTES)
      Object.assign(last, { rows: last.rows + count, range: [last.range[0], window.offset] });
    else if (runs.push({ rows: count, range: [start, window.offset] }) > mostRuns)
      throw new FileFault(`has too many rows for its ${columns.length} columns`, 'LIMIT_EXCEEDED');
  }
  return fileOf(
    columns,
    runs.filter(({ rows }) => rows > 0),
    { schema, codec, sync: new Uint8Array(sync) },
  );
}

function fileOf(
  columns: readonly AvroColumn[],
  runs: readonly { rows: number; range: Range }[],
  header: Pick<AvroJob, 'schema' | 'codec' | 'sync'>,
): Decodable {
  return {
    columns,
    stripes: runs.map(({ rows, range }) => {
      const share = { bytes: Math.ceil(lengthOf(range) / columns.length) };
      return { rows, groupRows: rows, columns: columns.map(() => share) };
    }),
    jobsFor(stripe, positions) {
      const job: AvroJob = {
        ...header,
        format: 'avro',
        columns: positions.map((position) => ({ position, column: present(columns[position], 'a column') })),
        ranges: [present(runs[stripe], 'a stripe').range],
      };
      return Promise.resolve(positions.length > 0 ? [job] : []);
    },
  };
}

/** Passes through a file, and holds little more of it than the structure at hand. */
class Window {
  private cursor = new Cursor(Buffer.alloc(0));
  private end = 0;

  constructor(private readonly source: FileSource) {}

  get offset(): number {
    return this.end - this.cursor.remaining;
  }

  async next<T>(parse: (cursor: Cursor) => T): Promise<T> {
    for (;;) {
      const { at, bytes } = this.cursor;
      try {
        return parse(this.cursor);
      } catch (error) {
        const held = bytes.length - at;
        const more = Math.min(Math.max(WINDOW_BYTES, held), this.source.size - this.end);
        const isShort = error instanceof AvroError && error.message === CUT_SHORT;
        if (!isShort || more === 0 || held > LIMITS.metadataBytes / 2) throw error;
        this.cursor = new Cursor(Buffer.concat([bytes.subarray(at), await this.source.read(this.end, more)]));
        this.end += more;
      }
    }
  }
}
