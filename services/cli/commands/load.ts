import { formatCount } from '../../../lib/basics/sizes.js';
import { localFiles, runLoad } from '../../../lib/client/load.js';
import { withOptionHint } from '../../../lib/tables/files/table-options.js';
import type { Options } from '../options/options.js';
import { Progress } from '../output/progress.js';
import { printable } from '../output/render.js';
import { stopSignal } from '../processes/stop-signals.js';
import { withWarehouse } from './warehouse.js';

/** `nunatak load`: all of the files become rows of the table, or none does. */
export async function runLoadCommand([table = '', ...paths]: readonly string[], options: Options): Promise<void> {
  const request = { table, options: Object.fromEntries(options.option ?? []), ...(await localFiles(paths)) };
  const signal = stopSignal();
  await withWarehouse(options, signal, async (jobs, loader) => {
    const progress = new Progress(process.stderr);
    const job = await runLoad(jobs, loader, request, { signal, onProgress: progress.update })
      .catch(withOptionHint('--option NAME=VALUE'))
      .finally(() => progress.clear());
    process.stderr.write(`${formatCount(job.rowsAffected ?? 0, 'row')} loaded into ${printable(table)}\n`);
  });
}
