import { NunatakError } from '../../../lib/errors.js';
import { withWarehouse } from '../commands/warehouse.js';
import type { Options } from '../options/options.js';
import { readTextFile } from '../options/text-file.js';
import { isBinary } from '../output/formats.js';
import { stopSignal } from '../processes/stop-signals.js';
import type { Display } from './display.js';
import { cutInput } from './input.js';
import { interact } from './interact.js';
import { Names } from './names.js';
import { Session } from './session.js';

const SHOWN_ROWS = 100;

/** `nunatak shell`. When standard input is no terminal it is a script, which stops at the first statement that fails. */
export async function runShell(options: Options): Promise<void> {
  const { format = 'table' } = options;
  if (isBinary(format))
    throw new NunatakError('UNSUPPORTED', `The shell prints text. For ${format}, use nunatak query -o FILE.`);
  const script = process.stdin.isTTY ? undefined : await readTextFile('-');
  const isInteractive = script === undefined;
  const mostRows = isInteractive && process.stdout.isTTY ? SHOWN_ROWS : Infinity;
  const display: Display = { format, vertical: 'auto', mostRows, isTimed: false };
  const stop = new AbortController();
  const signal = AbortSignal.any([stop.signal, isInteractive ? endOfTerminal() : stopSignal()]);
  // The reader of a pipe has gone, or the terminal has.
  process.stdout.on('error', (error) => stop.abort(error));

  await withWarehouse(options, signal, async (api) => {
    const session = new Session(api, Object.fromEntries(options.set), display, isInteractive);
    if (isInteractive) {
      // A wrong address or token shows now, and not after a statement has been typed.
      if (options.server !== undefined) await api.list({ pageSize: 1 });
      return interact(session, new Names(api, session.settings, signal), options.stateDir, signal);
    }
    const { entries, rest } = cutInput(script);
    for (const entry of [...entries, { kind: 'sql', script: rest } as const])
      if (!(await session.run(entry, signal))) return;
  }).catch((error: unknown) => {
    stop.signal.throwIfAborted();
    throw error;
  });
}

/** SIGINT is not among these: it cancels one statement. */
function endOfTerminal(): AbortSignal {
  const controller = new AbortController();
  const end = (): void => controller.abort();
  process.once('SIGTERM', end).once('SIGHUP', end);
  process.stdin.on('end', end).on('error', end);
  process.stderr.on('error', end);
  return controller.signal;
}
