import type { Page } from '../../lib/protocol/job.js';
import type { Api } from '../api/api.js';
import type { JobWithResult } from '../api/look-up.js';

/** Reads a result's rows by position. It holds the first of the server's pages and the latest, and only the tokens of the others. */
export class RowReader {
  /** Where each page that has been seen begins, in order. */
  private readonly starts: { readonly row: number; readonly token?: string }[] = [{ row: 0 }];
  private latest: { readonly token: string; readonly page: Page } | undefined;

  constructor(
    private readonly api: Pick<Api, 'page'>,
    private readonly job: Pick<JobWithResult, 'id' | 'result'>,
  ) {}

  async read(from: number, count: number, signal: AbortSignal): Promise<unknown[][]> {
    const rows: unknown[][] = [];
    for (
      let at = this.starts.findLastIndex(({ row }) => row <= from), start;
      rows.length < count && (start = this.starts[at]);
      at++
    ) {
      const page = await this.page(start.token, signal);
      if (page.nextPageToken !== null)
        this.starts[at + 1] = { row: start.row + page.rows.length, token: page.nextPageToken };
      rows.push(...page.rows.slice(Math.max(0, from - start.row), from + count - start.row));
    }
    return rows;
  }

  private async page(token: string | undefined, signal: AbortSignal): Promise<Page> {
    if (token === undefined) return this.job.result;
    if (this.latest?.token !== token) this.latest = { token, page: await this.api.page(this.job.id, token, signal) };
    return this.latest.page;
  }
}
