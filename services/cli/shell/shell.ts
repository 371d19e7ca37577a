import type { Options } from '../options.js';
import { runQueryCommand } from '../query.js';

/** `nunatak shell`. */
export function runShell(options: Options): Promise<void> {
  return runQueryCommand(undefined, options);
}
