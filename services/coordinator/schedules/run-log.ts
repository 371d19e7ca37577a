import { groupBy } from '../../../lib/basics/collections.js';
import { Records, skipDamaged, skipUnreadable, type StateStore, type Versioned } from '../../../lib/state/store.js';
import { type ScheduledRun, scheduledRunSchema } from './schedule.js';

const [COLLECTION, FORMAT] = ['schedule-runs', 1];
const KEY = /^([0-9a-f]+)_(\d+)$/;
const NEVER_BEGUN: ScheduledRun = { jobId: null, startedAt: 0, end: { state: 'cancelled', error: null } };

/**
 * The latest runs of each schedule, numbered. Whoever creates the record with the next number starts that run, so processes
 * that share a store never both do. One record that changed with each run would leave a file for each revision.
 */
export class RunLog {
  private readonly records: Records<ScheduledRun>;

  constructor(state: StateStore) {
    this.records = new Records(state, COLLECTION, FORMAT, scheduledRunSchema);
  }

  /** By schedule, highest first. */
  async numbers(): Promise<Map<string, number[]>> {
    const keys = (await this.records.keys()).flatMap((key) => {
      const [, id, number] = KEY.exec(key) ?? [];
      return id ? [{ id, number: Number(number) }] : [];
    });
    const byId = groupBy(keys, ({ id }) => id);
    return new Map([...byId].map(([id, own]) => [id, own.map(({ number }) => number).sort((a, b) => b - a)]));
  }

  /** Nothing for a record that is gone or damaged, which must not stop its schedule for ever. */
  read(id: string, number: number): Promise<Versioned<ScheduledRun> | undefined> {
    return this.records.get(`${id}_${number}`).catch(skipUnreadable);
  }

  /** For the highest number. A process may be in the middle of claiming it, and then either has it by now or never will. */
  async readLast(id: string, number: number): Promise<Versioned<ScheduledRun> | undefined> {
    const stored = await this.records.get(`${id}_${number}`).catch(skipDamaged);
    if (stored) return stored;
    await this.write(id, number, NEVER_BEGUN, 0);
    return this.read(id, number);
  }

  /** Returns the record's revision, or undefined when another process was first. */
  async claim(id: string, number: number, run: ScheduledRun): Promise<number | undefined> {
    const revision = await this.write(id, number, run, 0);
    if (revision === undefined) return undefined;
    // A process that was frozen for several runs finds its number free again.
    const [highest = number] = (await this.numbers()).get(id) ?? [];
    return highest === number ? revision : undefined;
  }

  write(id: string, number: number, run: ScheduledRun, expected: number): Promise<number | undefined> {
    return this.records.put(`${id}_${number}`, run, expected);
  }

  async remove(id: string, numbers: readonly number[]): Promise<void> {
    for (const number of numbers) await this.records.delete(`${id}_${number}`);
  }
}
