import type { RecordBatch } from 'apache-arrow';
import { abortable } from '../basics/abortable.js';
import { NunatakError } from '../errors.js';
import type { JobApi } from '../protocol/job.js';
import { columnKeys } from './column-keys.js';
import { pagesOf, type SucceededJob } from './run-query.js';

/** As in a page of the HTTP API. What a number cannot hold exactly, such as a BIGINT, a decimal or a time, is a string. */
export type Value = null | boolean | number | string | Value[] | { [key: string]: Value };

/**
 * The result of a statement that has succeeded. Each iterator starts at the first row, and fetches rows as they are asked
 * for. `Row` is the caller's word for the columns, and is not checked.
 */
export class QueryResult<Row = Record<string, Value>> {
  constructor(
    private readonly api: JobApi,
    readonly job: SucceededJob,
    /** Its abort makes the iterators throw. */
    private readonly signal?: AbortSignal,
  ) {}

  /** With the names that the query gave them, which may repeat. */
  get columns(): SucceededJob['result']['columns'] {
    return this.job.result.columns;
  }

  get totalRows(): number {
    return this.job.result.totalRows;
  }

  /** An object for each row. A name that stands twice gets a suffix: `id`, `id_1`. */
  async *rows(): AsyncGenerator<Row> {
    const keys = columnKeys(this.columns);
    // An assignment to `__proto__` would make no property.
    for await (const values of this.arrays()) yield Object.fromEntries(keys.map((key, at) => [key, values[at]])) as Row;
  }

  /** The values of each row, in the order of `columns`. */
  async *arrays(): AsyncGenerator<Value[]> {
    const pages = pagesOf(this.api, this.job);
    for (let page; !(page = await abortable(pages.next(), this.signal)).done;) {
      for (const values of page.value) {
        this.signal?.throwIfAborted();
        yield values as Value[];
      }
    }
  }

  /**
   * One download, which is closed when the loop is left. Columns are named as in `rows`. A result without rows is one empty
   * batch, which has the schema.
   */
  async *batches(): AsyncGenerator<RecordBatch> {
    if (this.columns.length === 0) return;
    // Arrow takes longer to load than the rest of the client together.
    const { recordBatches } = await import('./record-batches.js');
    const download = new AbortController();
    const stop = (): void => download.abort();
    this.signal?.addEventListener('abort', stop);
    try {
      this.signal?.throwIfAborted();
      const bytes = await this.api.download(this.job.id, 'arrow', download.signal);
      let rows = 0;
      for await (const batch of recordBatches(bytes, columnKeys(this.columns))) {
        this.signal?.throwIfAborted();
        rows += batch.numRows;
        yield batch;
      }
      // A proxy may end a reply in good form though the server cut it, and Arrow takes a stream that stops for a whole one.
      if (rows !== this.totalRows)
        throw new NunatakError('UNAVAILABLE', `The result is incomplete: ${rows} of its ${this.totalRows} rows came`);
    } catch (error) {
      this.signal?.throwIfAborted();
      throw error;
    } finally {
      this.signal?.removeEventListener('abort', stop);
      stop();
    }
  }
}
