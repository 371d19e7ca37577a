import pLimit from 'p-limit';
import { z } from 'zod';
import { digestOfJson } from '../../../lib/basics/digest.js';
import { NunatakError } from '../../../lib/errors.js';
import { Records, skipUnreadable, type StateStore } from '../../../lib/state/store.js';
import { timeOfJob } from './job-record.js';
import { type JobRecords, YOUNG_MS } from './job-records.js';
import type { Submission } from './submissions.js';

const claimSchema = z.object({ jobId: z.string(), request: z.string() });

const CLAIM_MS = 24 * 3600_000;
const SWEPT_AT_ONCE = 8;

/** Each user's keys, and the jobs that they lead to. */
export class IdempotencyKeys {
  private readonly claims: Records<z.infer<typeof claimSchema>>;
  /** The job of each key at the last sweep, which spares the next from reading those that are not due. */
  private swept = new Map<string, string>();

  constructor(
    store: StateStore,
    private readonly records: JobRecords,
  ) {
    this.claims = new Records(store, 'idempotency-keys', 1, claimSchema);
  }

  /**
   * Ties a key to a submission, unless it is tied to an earlier one, and returns the id that it is tied to. That job may have
   * no record yet, since its coordinator can have died just after this.
   */
  async claim(key: string, { id, principal, request, load }: Submission, now: number): Promise<string> {
    const name = digestOfJson([principal.user, key]);
    const named = [request.params, request.settings].map((values) =>
      Object.entries(values ?? {}).sort(([one], [other]) => (one < other ? -1 : 1)),
    );
    const claim = { jobId: id, request: digestOfJson(load ? { load: load.digest } : [request.sql, ...named]) };
    for (let expected = 0; !(await this.claims.put(name, claim, expected));) {
      const first = await this.claims.get(name);
      expected = first?.revision ?? 0;
      if (!first) continue;
      const { jobId } = first.value;
      const record = await this.records.find(jobId, now);
      if (record ? record.wasRefused : now - timeOfJob(jobId) >= YOUNG_MS) continue;
      if (first.value.request === claim.request) return jobId;
      throw new NunatakError('CONFLICT', 'This Idempotency-Key was used for another request');
    }
    return id;
  }

  /** A key goes after a day, or with its job. */
  async sweep(now: number): Promise<void> {
    const [jobs, limit] = [new Set(await this.records.ids()), pLimit(SWEPT_AT_ONCE)];
    const isDue = (id: string): boolean => now - timeOfJob(id) > (jobs.has(id) ? CLAIM_MS : YOUNG_MS);
    const kept = new Map<string, string>();
    const sweepOne = async (name: string): Promise<void> => {
      let id = this.swept.get(name);
      if (!id || isDue(id)) id = (await this.claims.get(name).catch(skipUnreadable))?.value.jobId;
      if (id && isDue(id)) await this.claims.delete(name);
      else if (id) kept.set(name, id);
    };
    const names = await this.claims.keys();
    await Promise.all(names.map((name) => limit(sweepOne, name))).finally(() => limit.clearQueue());
    this.swept = kept;
  }
}
