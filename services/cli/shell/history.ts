import { appendFile, chmod, mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { jsonIn } from '../../../lib/basics/json.js';
import { hasErrorCode, messageOf } from '../../../lib/errors.js';

export const HISTORY_ENTRIES = 1000;
/** A longer entry was pasted, and would push out or slow down those that were typed. */
const LONGEST_ENTRY = 16_384;
/** Statements can hold personal data. */
const PRIVATE = 0o600;

/**
 * What was typed, kept in a file with one JSON string on each line. Shells that share the file append to it, and it is cut
 * back when it has twice the entries that are recalled. A file that cannot be used costs one warning.
 */
export class History {
  private entries: string[] = [];
  private stored = 0;
  private hasFailed = false;

  private constructor(
    private readonly path: string,
    private readonly warn: (message: string) => void,
  ) {}

  static async open(path: string, warn: (message: string) => void): Promise<History> {
    const history = new History(path, warn);
    await history.useFile(async () => {
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      history.entries = await history.load();
    });
    return history;
  }

  get newestFirst(): string[] {
    return this.entries.toReversed();
  }

  async add(entry: string): Promise<void> {
    if (entry === '' || entry.length > LONGEST_ENTRY || entry === this.entries.at(-1)) return;
    this.entries = [...this.entries, entry].slice(-HISTORY_ENTRIES);
    await this.useFile(async () => {
      await appendFile(this.path, lineOf(entry), { mode: PRIVATE });
      if (++this.stored >= 2 * HISTORY_ENTRIES) await this.load();
    });
  }

  private async load(): Promise<string[]> {
    let text = '';
    try {
      text = await readFile(this.path, 'utf8');
      await chmod(this.path, PRIVATE);
    } catch (error) {
      if (!hasErrorCode(error, 'ENOENT')) throw error;
    }
    const lines = text.split('\n');
    const kept = lines.flatMap(entryOf).slice(-HISTORY_ENTRIES);
    this.stored = lines.length - 1;
    // A last line without its end was cut short, and would spoil the next.
    if (this.stored >= 2 * HISTORY_ENTRIES || lines.at(-1) !== '') {
      const draft = `${this.path}.${process.pid}`;
      await writeFile(draft, kept.map(lineOf).join(''), { mode: PRIVATE });
      await rename(draft, this.path);
      this.stored = kept.length;
    }
    return kept;
  }

  private async useFile(work: () => Promise<void>): Promise<void> {
    if (this.hasFailed) return;
    await work().catch((error: unknown) => {
      this.hasFailed = true;
      this.warn(`The history is not saved: ${messageOf(error)}`);
    });
  }
}

function lineOf(entry: string): string {
  return `${JSON.stringify(entry)}\n`;
}

function entryOf(line: string): string[] {
  const entry = jsonIn(line);
  return typeof entry === 'string' ? [entry] : [];
}
