/** How the shell prints a result. */
import { formatCount } from '../../../lib/basics/sizes.js';
import { isPlan } from '../../../lib/client/is-plan.js';
import { pagesOf, type SucceededJob } from '../../../lib/client/run-query.js';
import type { JobApi } from '../../../lib/protocol/job.js';
import type { Format } from '../options/options.js';
import { render } from '../output/formats.js';
import { printable } from '../output/render.js';
import { layOut, type Vertical } from './layout.js';

export interface Display {
  format: Format;
  vertical: Vertical;
  mostRows: number;
  isTimed: boolean;
}

/** `width` is that of the terminal. Without one, nothing is fitted or escaped that `nunatak query` would not. */
export async function* display(
  api: JobApi,
  job: SucceededJob,
  { format, vertical, mostRows }: Display,
  width: number | undefined,
): AsyncGenerator<string | Uint8Array> {
  const isPlain = width === undefined && vertical !== 'on' && mostRows === Infinity;
  if (format !== 'table' || isPlain || isPlan(job)) {
    yield* width === undefined ? render(api, job, format) : escaped(render(api, job, format));
    return;
  }
  const { columns, totalRows } = job.result;
  yield* layOut(columns, firstRows(pagesOf(api, job), mostRows), vertical, width ?? Infinity);
  const more = totalRows - mostRows;
  const note = more > 0 ? `, ${more.toLocaleString('en-US')} of them not shown: \\limit off shows all` : '';
  yield `(${formatCount(totalRows, 'row')}${note})\n`;
}

async function* firstRows(pages: AsyncIterable<unknown[][]>, count: number): AsyncGenerator<unknown[][]> {
  for await (const page of pages) {
    yield page.slice(0, count);
    count -= page.length;
    if (count <= 0) return;
  }
}

/** CSV keeps every control character, and JSON some. */
async function* escaped(pieces: AsyncIterable<string | Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  for await (const piece of pieces)
    yield printable(typeof piece === 'string' ? piece : decoder.decode(piece, { stream: true }), '\n');
}
