import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { abortable } from '../../../lib/basics/abortable.js';
import { formatCount, formatSize } from '../../../lib/basics/sizes.js';
import type { SucceededJob } from '../../../lib/client/run-query.js';
import type { JobApi } from '../../../lib/protocol/job.js';
import { parseSettings } from '../../../lib/protocol/settings.js';
import { splitScript } from '../../../lib/sql/parsing/tokens.js';
import { runStatement } from '../commands/run-statements.js';
import { runCommand } from './commands.js';
import { type Display, display } from './display.js';
import type { Entry } from './input.js';

/** A write to a terminal blocks until it is shown, and Ctrl-C is read only between two. */
const SLICE = /[^]{1,4096}/gu;

/** What lasts from one statement to the next: the settings, and how results are shown. */
export class Session {
  /** Called after a statement that may have changed which names there are. */
  onChange: (() => void) | undefined;
  private results = 0;

  constructor(
    private readonly api: JobApi,
    readonly settings: Record<string, string | null>,
    private readonly display: Display,
    private readonly isInteractive: boolean,
  ) {}

  /** The catalog and schema that bare names are in. */
  get place(): string {
    const { catalog, schema } = parseSettings({
      catalog: this.settings.catalog ?? null,
      schema: this.settings.schema ?? null,
    });
    return `${catalog}.${schema}`;
  }

  /** Stops at the first statement that fails, and throws its error. Gives false when the shell is to end. */
  async run(entry: Entry, signal: AbortSignal): Promise<boolean> {
    if (entry.kind === 'sql') {
      for (const sql of splitScript(entry.script)) await this.runSql(sql, signal, entry.isVertical);
      return true;
    }
    const action = runCommand(entry.name, entry.argument, this.display);
    if (action === 'quit') return false;
    if ('sql' in action) await this.runSql(action.sql, signal);
    else process.stderr.write(`${action.say}\n`);
    return true;
  }

  private async runSql(sql: string, signal: AbortSignal, isVertical = false): Promise<void> {
    const began = performance.now();
    const job = await runStatement(this.api, sql, this.settings, signal);
    const timing = timingOf(job, performance.now() - began);
    if (job.result.columns.length > 0) await this.print(job, signal, isVertical);
    else if (this.isInteractive && job.rowsAffected === null) process.stderr.write('OK\n');
    if (job.result.columns.length === 0) this.onChange?.();
    if (this.display.isTimed) process.stderr.write(`${timing}\n`);
  }

  private async print(job: SucceededJob, signal: AbortSignal, isVertical: boolean): Promise<void> {
    const { stdout } = process;
    const shown: Display = isVertical ? { ...this.display, format: 'table', vertical: 'on' } : this.display;
    if (!this.isInteractive && this.results++ > 0 && shown.format === 'table') stdout.write('\n');
    const pieces = display(this.api, job, shown, stdout.isTTY ? stdout.columns || 80 : undefined);
    try {
      for (let next; !(next = await abortable(pieces.next(), signal)).done;) {
        const piece = next.value;
        for (const slice of stdout.isTTY && typeof piece === 'string' ? (piece.match(SLICE) ?? []) : [piece])
          await (stdout.write(slice) ? nextTurn(undefined, { signal }) : once(stdout, 'drain', { signal }));
      }
    } finally {
      // Not awaited: it may be waiting for a server that has stalled.
      pieces.return(undefined).catch(() => undefined);
    }
  }
}

function timingOf({ stats }: SucceededJob, ms: number): string {
  const read = `, ${formatSize(stats.bytesScanned)} from ${formatCount(stats.filesScanned, 'file')}`;
  return `Time: ${(ms / 1000).toFixed(3)} s${stats.resultCacheHit ? ', from the result cache' : stats.bytesScanned > 0 ? read : ''}`;
}
