import { createHash } from 'node:crypto';
import { z } from 'zod';
import { principalSchema } from '../../../lib/access/principal.js';
import { NunatakError } from '../../../lib/errors.js';
import { queryRequestSchema } from '../../../lib/protocol/job.js';
import { Records, type StateStore } from '../../../lib/state/store.js';
import { loadOrderSchema } from '../loading/load-order.js';
import { timeOfJob } from './job-record.js';
import { YOUNG_MS } from './job-records.js';

const submissionSchema = z.object({
  id: z.string(),
  principal: principalSchema,
  request: queryRequestSchema,
  /** With it, the request's SQL only describes the job. */
  load: loadOrderSchema.optional(),
  reservation: z.string(),
  /** How the coordinator that took the request is configured. */
  tables: z.record(z.string(), z.string()),
});

/** All that a leader needs to run a job. */
export type Submission = z.infer<typeof submissionSchema>;

const headSchema = z.union([submissionSchema, z.object({ pieces: z.array(z.string()) })]);

const PIECES = 'submission-pieces';
/** Half of what NATS takes in a message by default. */
const PIECE_BYTES = 512 * 1024;

/** The submissions of the jobs that have not ended. A leader finds its work here, without reading the history. */
export class Submissions {
  private readonly heads: Records<z.infer<typeof headSchema>>;

  constructor(private readonly store: StateStore) {
    this.heads = new Records(store, 'submissions', 1, headSchema);
  }

  /** Does nothing if the job has one already. */
  async add(submission: Submission): Promise<void> {
    const { id } = submission;
    const pieces = piecesOf(submission);
    for (const [key, bytes] of pieces) await this.store.put(PIECES, key, bytes, 0);
    await this.heads.put(id, pieces.size > 0 ? { pieces: [...pieces.keys()] } : submission, 0);
  }

  async get(id: string): Promise<Submission | undefined> {
    const head = (await this.heads.get(id))?.value;
    if (!head || !('pieces' in head)) return head;
    const pieces: Uint8Array[] = [];
    for (const key of head.pieces) {
      const piece = await this.store.get(PIECES, key);
      if (!piece) return undefined;
      pieces.push(piece.value);
    }
    try {
      return submissionSchema.parse(JSON.parse(Buffer.concat(pieces).toString()));
    } catch {
      throw new NunatakError('BAD_DATA', `The request of query ${id} is damaged in the state store`);
    }
  }

  /** Oldest first. */
  async ids(): Promise<string[]> {
    return (await this.heads.keys()).sort();
  }

  async remove(id: string): Promise<void> {
    const head = (await this.heads.get(id).catch(() => undefined))?.value;
    for (const key of head && 'pieces' in head ? head.pieces : []) await this.store.delete(PIECES, key);
    await this.heads.delete(id);
  }

  /** Removes the pieces of requests whose coordinator died before it had written them all. */
  async sweep(now: number): Promise<void> {
    const [keys, open] = [await this.store.keys(PIECES), new Set(await this.ids())];
    for (const key of keys) {
      const [id = ''] = key.split('_');
      if (!open.has(id) && now - timeOfJob(id) >= YOUNG_MS) await this.store.delete(PIECES, key);
    }
  }
}

/** None for a submission that fits in one record. Keys follow the content, since two coordinators may write one job's. */
function piecesOf(submission: Submission): Map<string, Buffer> {
  const [json, pieces] = [Buffer.from(JSON.stringify(submission)), new Map<string, Buffer>()];
  if (json.length <= PIECE_BYTES) return pieces;
  const digest = createHash('sha256').update(json).digest('hex').slice(0, 16);
  for (let offset = 0; offset < json.length; offset += PIECE_BYTES)
    pieces.set(`${submission.id}_${digest}_${pieces.size}`, json.subarray(offset, offset + PIECE_BYTES));
  return pieces;
}
