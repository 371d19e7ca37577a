import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { hasEnded } from '../../../lib/protocol/job.js';
import { Records, skipUnreadable, type StateStore, type Versioned } from '../../../lib/state/store.js';
import { ALIVE_MS, COORDINATOR_STOPPED, ended, isJobId, type JobRecord, jobRecordSchema } from './job-record.js';
import { inDoubt, resultMsLeft, timeOfJob } from './job-record.js';

/** No record goes before this age, so one that is missing and younger is still to be written. */
export const YOUNG_MS = 10 * 60_000;

const JOB_FORMAT = 1;
export const KEPT_JOBS = 10_000;
const KEPT_MS = 7 * 24 * 3600_000;
const SWEPT_AT_ONCE = 8;
const CACHED_BYTES = 32 * 1024 ** 2;

/** Jobs in the state store. A record that has ended never changes, so those are also kept in memory. */
export class JobRecords {
  private readonly records: Records<JobRecord>;
  private readonly cache = new LRUCache<string, JobRecord>({
    maxSize: CACHED_BYTES,
    sizeCalculation: (record) => JSON.stringify(record).length,
  });

  /** Unless jobs `areResumed` by another coordinator, one whose owner has gone quiet reads as failed. */
  constructor(
    store: StateStore,
    private readonly areResumed: boolean,
  ) {
    this.records = new Records(store, 'jobs', JOB_FORMAT, jobRecordSchema);
  }

  /** Returns the new revision, or undefined when the record is no longer at the one expected. */
  async put(record: JobRecord, expected: number): Promise<number | undefined> {
    const revision = await this.records.put(record.job.id, record, expected);
    if (revision !== undefined) this.remember(record);
    return revision;
  }

  /** Always asks the store. */
  async read(id: string): Promise<Versioned<JobRecord> | undefined> {
    const stored = isJobId(id) ? await this.records.get(id) : undefined;
    if (stored) this.remember(stored.value);
    return stored;
  }

  remembered(id: string): JobRecord | undefined {
    return this.cache.get(id);
  }

  async find(id: string, now: number): Promise<JobRecord | undefined> {
    const record = this.cache.get(id) ?? (await this.read(id))?.value;
    if (!record || hasEnded(record.job) || this.areResumed || record.savedAt + ALIVE_MS > now) return record;
    const error = { code: 'UNAVAILABLE', message: COORDINATOR_STOPPED } as const;
    return ended(record, record.savedAt + ALIVE_MS, 'failed', record.isCommitting ? inDoubt(error, id) : error);
  }

  /** Ends a job in its record, which its owner's next write then loses to. Returns false for one that is committing. */
  async cancel(id: string, now: number): Promise<boolean> {
    for (let stored; (stored = await this.read(id)) && !hasEnded(stored.value.job);) {
      if (stored.value.isCommitting) return false;
      if (await this.put(ended(stored.value, now, 'cancelled'), stored.revision)) break;
    }
    return true;
  }

  /** Newest first. */
  async ids(): Promise<string[]> {
    return (await this.records.keys()).filter(isJobId).sort().reverse();
  }

  /** Removes what is too old or too many, but never a job that runs or whose result can still be read. */
  async sweep(now: number): Promise<void> {
    const limit = pLimit(SWEPT_AT_ONCE);
    const sweepOne = async (id: string): Promise<void> => {
      const record = await this.find(id, now).catch(skipUnreadable);
      // A record that cannot be read may be a newer version's, so it goes only by its age.
      const isAbandoned = now - (record?.savedAt ?? timeOfJob(id)) >= KEPT_MS;
      if (!(record && hasEnded(record.job) ? resultMsLeft(record, now) === 0 : isAbandoned)) return;
      await this.records.delete(id);
      this.cache.delete(id);
    };
    const due = (await this.ids()).filter(
      (id, index) => now - timeOfJob(id) >= (index < KEPT_JOBS ? KEPT_MS : YOUNG_MS),
    );
    await Promise.all(due.map((id) => limit(sweepOne, id))).finally(() => limit.clearQueue());
  }

  private remember(record: JobRecord): void {
    if (hasEnded(record.job)) this.cache.set(record.job.id, record);
  }
}
