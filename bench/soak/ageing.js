/** Brings a new cluster to where one is after days, since until then its history and its tables grow by right. */
import { readdir, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { connect } from 'nats';
import { mapInBatches } from '../../lib/basics/batches.ts';
import { JetStreamStore } from '../../lib/state/jetstream-store.ts';
import { ORPHAN_AGE_MS } from '../../lib/tables/iceberg/writing/vacuum/ages.ts';
import { newJobId } from '../../services/coordinator/jobs/job-record.ts';
import { KEPT_JOBS } from '../../services/coordinator/jobs/job-records.ts';
import { JobStore } from '../../services/coordinator/jobs/job-store.ts';

const HOUR_MS = 3600_000;
/** A job is stored as it is submitted, runs and ends. NATS frees the earlier writes only with the whole block that holds them. */
const WRITES = 3;

/** With copies of the jobs that have ended so far, an hour old, and an idempotency key for each. */
export async function fillHistory(natsUrl) {
  const connection = await connect({ servers: natsUrl });
  const { records, keys } = new JobStore(await JetStreamStore.open(connection), undefined, true);
  const all = await Promise.all((await records.ids()).map((id) => records.find(id, Date.now())));
  const models = all.filter(({ job }) => job.endedAt);
  await mapInBatches([...Array(KEPT_JOBS).keys()], 16, async (at) => {
    const [{ job, ...record }, id] = [models[at % models.length], newJobId(Date.now() - HOUR_MS)];
    const copy = { ...record, job: { ...job, id, resultExpiresAt: null } };
    for (let [write, revision] = [0, 0]; write < WRITES; write++) revision = await records.put(copy, revision);
    await keys.claim(id, { id, principal: { user: job.user }, request: { sql: job.sql } }, Date.now());
  });
  await connection.close();
}

/** VACUUM keeps an old metadata file for days, whatever it is told to retain. Here a minute counts as that long. */
export async function ageMetadata(table) {
  const [folder, then] = [join(table, 'metadata'), new Date(Date.now() - ORPHAN_AGE_MS - HOUR_MS)];
  for (const name of (await readdir(folder)).filter((it) => it.endsWith('.metadata.json'))) {
    const path = join(folder, name);
    if ((await stat(path)).mtimeMs < Date.now() - 60_000) await utimes(path, then, then);
  }
}
