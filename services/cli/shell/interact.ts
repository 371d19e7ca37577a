/** The shell on a terminal. */
import { join } from 'node:path';
import { errorBody } from '../../../lib/errors.js';
import { tell } from '../output/output.js';
import { printable, widthOf } from '../output/render.js';
import { complete } from './completion.js';
import { History } from './history.js';
import { cutInput, type Entry } from './input.js';
import type { Names } from './names.js';
import type { Session } from './session.js';
import { Terminal } from './terminal.js';

/** A line without any of these ends nothing, so a long paste need not be read from its start again. */
const MAY_END = /[;\\]|\*\//;

/** Reads and runs statements until the user leaves, or `stop` aborts. */
export async function interact(session: Session, names: Names, stateDir: string, stop: AbortSignal): Promise<void> {
  const history = await History.open(join(stateDir, 'shell-history'), tell);
  const terminal = new Terminal(process.stdin, process.stdout.isTTY ? process.stdout : process.stderr, stop);
  session.onChange = () => names.forget();
  tell('Nunatak. End a statement with a semicolon. \\? lists the commands, and \\q leaves.');
  /** The statement that has not ended, and all the lines since the last first prompt. */
  let [open, typed] = ['', ''];
  try {
    for (;;) {
      const prompt = `${printable(session.place)}> `;
      const reply = await terminal.readLine({
        text: open ? '...> '.padStart(widthOf(prompt)) : prompt,
        history: history.newestFirst,
        complete: (before, after) => complete(open + before, after, names),
      });
      if (reply === 'ended' && (!open || stop.aborted)) return;
      if (typeof reply === 'string') {
        [open, typed] = ['', ''];
        continue;
      }
      if (open && /^(exit|quit)$/i.test(reply.line)) tell('A statement is open. Ctrl-C drops it, and \\q leaves.');
      const text = `${open}${reply.line}\n`;
      const { entries, rest } = !open || MAY_END.test(reply.line) ? cutInput(text) : { entries: [], rest: text };
      [open, typed] = [rest.replace(/^\n+/, ''), `${typed}${reply.line}\n`];
      const finished = open ? '' : typed.trim();
      if (!open) typed = '';
      const outcome = await runEntries(session, entries, terminal, stop, () => history.add(finished));
      if (outcome === 'quit') return;
      if (outcome === 'cancelled') [open, typed] = ['', ''];
    }
  } finally {
    names.forget();
    terminal.close();
  }
}

/** An error skips the other statements that end on its line. */
async function runEntries(
  session: Session,
  entries: readonly Entry[],
  terminal: Terminal,
  stop: AbortSignal,
  first: () => Promise<void>,
): Promise<'done' | 'cancelled' | 'quit'> {
  const cancel = new AbortController();
  const abort = (): void => cancel.abort();
  terminal.onInterrupt = abort;
  stop.addEventListener('abort', abort);
  try {
    await first();
    for (const entry of entries) if (!(await session.run(entry, cancel.signal))) return 'quit';
  } catch (error) {
    const { code, message } = errorBody(error);
    tell(cancel.signal.aborted && code === 'INTERNAL' ? '^C\nCancelled' : `${code}: ${message}`);
  } finally {
    stop.removeEventListener('abort', abort);
  }
  return cancel.signal.aborted ? 'cancelled' : 'done';
}
