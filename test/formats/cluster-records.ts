/** The records that only a cluster, a REST catalog or the passing of time would make, as the samples hold them. */
import { ANONYMOUS } from '../../lib/access/principal.js';
import type { Submission } from '../../services/coordinator/jobs/submissions.js';

const submission = (id: string, sql: string): Submission => ({
  id,
  principal: { ...ANONYMOUS, user: 'analyst', tokenId: 'a562f769a96a' },
  request: { sql, params: { n: 7 }, settings: { priority: 'batch' } },
  reservation: 'default',
  tables: { '--lake': 'PQt2DUhyn_Uc' },
});
const upload = { node: 'http://shuffle:8080', run: 'upload', files: [{ name: 'a.csv', size: 4 }] };

export const SUBMISSIONS = {
  load: {
    ...submission('0myc50000-000000000001', 'LOAD'),
    load: { table: ['orders'], options: { skipRows: '1' }, upload, digest: '00' },
  },
  gzipped: submission('0myc50000-000000000002', 'SELECT $n'.padEnd(200_000)),
  inPieces: submission('0myc50000-000000000003', 'SELECT $n + 1'),
};

export const LEASE = { holder: 'coordinator-1', epoch: 7, isGivenUp: true };

export const SCHEDULE_RUN = {
  jobId: '0myc50000-000000000004',
  startedAt: 1_798_756_000_000,
  end: { state: 'failed', error: { code: 'BAD_DATA', message: 'A file is damaged' } },
} as const;

export const VIEW_NOTE = { schema: 'shop', name: 'totals', tables: ['0123456789ab'] };
export const TYPED = ['SELECT 1;', "SELECT 'é'\nFROM orders;"];
export const NATS_URL = 'nats://nats.example.com:4222';

/** A REST catalog that keeps no properties of namespaces. */
export const BARE_CATALOG = { namespaceOf: async () => [], client: { get: async () => {}, change: async () => {} } };
