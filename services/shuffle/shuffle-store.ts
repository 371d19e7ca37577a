import { randomUUID } from 'node:crypto';
import { link, open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { LRUCache } from 'lru-cache';
import { hasErrorCode, NunatakError } from '../../lib/errors.js';
import { RUN_LEASE_MS } from '../../lib/protocol/messages.js';
import type { ObjectRef } from '../../lib/protocol/task-spec.js';
import type { ObjectRequest, ShuffleClient } from '../../lib/protocol/shuffle-client.js';
import { writeStreamTo } from '../../lib/service/scratch.js';

type Stored = { readonly length: number } & ({ readonly bytes: Buffer } | { readonly path: string });

interface Run {
  readonly objects: Map<string, Stored>;
  readonly openedAt: number;
  expiresAt: number;
  /** Only its result is left, and it takes no more writes from tasks. */
  hasEnded: boolean;
  /** Its result has been served to the last row. */
  isRead: boolean;
  lastUsedAt: number;
}

/** Part of the result of a run that has ended. */
export interface KeptObject {
  readonly run: string;
  readonly name: string;
  readonly length: number;
  readonly isRead: boolean;
  readonly idleMs: number;
}

export function keyOfObject({ run, name }: KeptObject): string {
  return `${run}/${name}`;
}

/** A result waits for its reader, maybe for long, so a larger one gives its memory back to running queries. */
const LARGEST_RESULT_IN_MEMORY = 256 * 1024;
const ENDED_RUNS = 100_000;
const FILE_BUFFER_BYTES = 256 * 1024;

/** Tasks' outputs, in memory up to a budget and then on disk. Nothing here outlives the process. */
export class ShuffleStore implements ShuffleClient {
  readonly usage = { memoryBytes: 0, diskBytes: 0, objects: 0 };
  readonly traffic = { writtenBytes: 0, readBytes: 0 };
  /** Cleared when the node drains, so that two nodes never leave a result to each other. */
  takesResults = true;
  private uploads = 0;
  private readonly runs = new Map<string, Run>();
  /** So that the upload of a task that was cancelled too late does not bring its run back. */
  private readonly endedRuns = new LRUCache<string, true>({ maxSize: ENDED_RUNS, sizeCalculation: () => 1 });

  constructor(
    private readonly directory: string,
    private readonly memoryBudget: number,
    private readonly now: () => number = () => performance.now(),
  ) {}

  /** Whether a query that still runs has data here, or any is arriving. */
  get isInUse(): boolean {
    return this.uploads > 0 || this.openRuns().length > 0;
  }

  async write(object: ObjectRequest, length: number, body: AsyncIterable<Uint8Array>): Promise<void> {
    const fits = object.keepMs === undefined ? this.fitsInMemory(length) : this.mayRestInMemory(length);
    await this.admit(object, length, () => (fits ? this.toMemory(length, body) : this.toDisk(length, body)));
  }

  async adopt(object: ObjectRequest, length: number, file: string): Promise<boolean> {
    const path = join(this.directory, randomUUID());
    if (
      this.fitsInMemory(length) ||
      !(await link(file, path).then(
        () => true,
        () => false,
      ))
    )
      return false;
    await this.admit(object, length, () => Promise.resolve(this.count({ length, path }, 1))).catch(
      async (error: unknown) => {
        await rm(path, { force: true });
        throw error;
      },
    );
    return true;
  }

  private async admit(object: ObjectRequest, length: number, store: () => Promise<Stored>): Promise<void> {
    const { run: id, name, keepMs } = object;
    if (keepMs !== undefined && !this.takesResults)
      throw new NunatakError('UNAVAILABLE', 'The shuffle node is draining');
    const isLate = (): boolean => keepMs === undefined && this.endedRuns.has(id);
    const refused = (): NunatakError => new NunatakError('CONFLICT', `Run ${id} has ended`);
    if (isLate()) throw refused();
    this.uploads++;
    this.traffic.writtenBytes += length;
    try {
      const stored = await store();
      if (isLate()) {
        await this.free(stored);
        throw refused();
      }
      const { objects } = this.open(id, keepMs);
      if (objects.has(name)) await this.free(stored);
      else objects.set(name, stored);
    } finally {
      this.uploads--;
    }
  }

  async read({ run, name }: ObjectRef, offset: number, length: number): Promise<Readable> {
    const gone = (): NunatakError =>
      new NunatakError('UNAVAILABLE', `The shuffle service no longer has ${run}/${name}`);
    const holder = this.runs.get(run);
    const stored = holder?.objects.get(name);
    if (!holder || !stored) throw gone();
    holder.lastUsedAt = this.now();
    if (offset + length > stored.length)
      throw new NunatakError('INVALID_QUERY', `${run}/${name} has only ${stored.length} bytes`);
    this.traffic.readBytes += length;
    if ('bytes' in stored)
      return Readable.from([stored.bytes.subarray(offset, offset + length)], { objectMode: false });
    const file = await open(stored.path).catch((error: unknown) => {
      throw hasErrorCode(error, 'ENOENT') ? gone() : error;
    });
    return file.createReadStream({ start: offset, end: offset + length - 1, highWaterMark: FILE_BUFFER_BYTES });
  }

  renew(id: string): void {
    const run = this.runs.get(id);
    if (run && !run.hasEnded) run.expiresAt = Math.max(run.expiresAt, this.now() + RUN_LEASE_MS);
  }

  /** The runs that are not known to have ended, and have been here for `ms` or longer. */
  openRuns(ms = 0): string[] {
    const latest = this.now() - ms;
    return [...this.runs].filter(([, run]) => !run.hasEnded && run.openedAt <= latest).map(([id]) => id);
  }

  results(): KeptObject[] {
    const now = this.now();
    return [...this.runs].flatMap(([run, { hasEnded, objects, isRead, lastUsedAt }]) =>
      hasEnded
        ? [...objects].map(([name, { length }]) => ({ run, name, length, isRead, idleMs: now - lastUsedAt }))
        : [],
    );
  }

  remainingMs(id: string): number {
    return Math.max(0, (this.runs.get(id)?.expiresAt ?? 0) - this.now());
  }

  markRead(id: string): void {
    const run = this.runs.get(id);
    if (run) Object.assign(run, { isRead: true, lastUsedAt: this.now() });
  }

  /** Frees all of a run but the objects in `keep`, which stay for `keepMs`. A run ends once, so a repeat changes nothing. */
  async end(id: string, keep: readonly string[] = [], keepMs = 0): Promise<void> {
    this.endedRuns.set(id, true);
    const run = this.runs.get(id);
    if (run && !run.hasEnded) await this.trim(id, run, keep, keepMs);
  }

  /** Frees results that have had their time, and runs whose coordinator has gone quiet. Returns their ids. */
  async expire(): Promise<string[]> {
    const now = this.now();
    const expired = [...this.runs].filter(([, run]) => run.expiresAt <= now);
    for (const [id] of expired) this.endedRuns.set(id, true);
    await Promise.all(expired.map(([id, run]) => this.trim(id, run, [], 0)));
    return expired.map(([id]) => id);
  }

  /** Finds or makes the run for an object that has arrived. `keepMs` is given with a result that another node hands over. */
  private open(id: string, keepMs: number | undefined): Run {
    const now = this.now();
    const hasEnded = keepMs !== undefined;
    const fresh = { objects: new Map(), openedAt: now, lastUsedAt: now, expiresAt: 0, hasEnded, isRead: false };
    const run = this.runs.get(id) ?? fresh;
    this.runs.set(id, run);
    // A run that is open here has yet to hear of its end, and the notice will name the object.
    if (run.hasEnded) this.endedRuns.set(id, true);
    run.expiresAt = Math.max(run.expiresAt, now + (keepMs ?? RUN_LEASE_MS));
    return run;
  }

  private async trim(id: string, run: Run, keep: readonly string[], keepMs: number): Promise<void> {
    run.hasEnded = true;
    run.expiresAt = this.now() + keepMs;
    const kept = new Set(keep);
    const dropped = [...run.objects].filter(([name]) => !kept.has(name));
    for (const [name] of dropped) run.objects.delete(name);
    if (run.objects.size === 0) this.runs.delete(id);
    await Promise.all(dropped.map(([, stored]) => this.free(stored)));

    for (const [name, stored] of run.objects) {
      if (!('bytes' in stored) || this.mayRestInMemory(stored.length)) continue;
      const moved = await this.toDisk(stored.length, Readable.from([stored.bytes]));
      const isStillThere = run.objects.get(name) === stored;
      if (isStillThere) run.objects.set(name, moved);
      await this.free(isStillThere ? stored : moved);
    }
  }

  private fitsInMemory(length: number): boolean {
    return this.usage.memoryBytes + length <= this.memoryBudget;
  }

  /** Small results add up, and must not take the whole budget either. */
  private mayRestInMemory(length: number): boolean {
    return (
      length <= Math.min(LARGEST_RESULT_IN_MEMORY, this.memoryBudget / 2) &&
      this.usage.memoryBytes <= this.memoryBudget / 2
    );
  }

  private async toMemory(length: number, body: AsyncIterable<Uint8Array>): Promise<Stored> {
    const stored = this.count({ length, bytes: Buffer.allocUnsafeSlow(length) }, 1);
    return this.fill(stored, async () => {
      let written = 0;
      for await (const chunk of body) {
        stored.bytes.set(chunk, written);
        written += chunk.length;
      }
      return written;
    });
  }

  private toDisk(length: number, body: AsyncIterable<Uint8Array>): Promise<Stored> {
    const stored = this.count({ length, path: join(this.directory, randomUUID()) }, 1);
    return this.fill(stored, () => writeStreamTo(stored.path, body, { highWaterMark: FILE_BUFFER_BYTES }));
  }

  private async fill(stored: Stored, write: () => Promise<number>): Promise<Stored> {
    try {
      if ((await write()) !== stored.length)
        throw new NunatakError('UNAVAILABLE', 'An upload to the shuffle service was cut short');
      return stored;
    } catch (error) {
      await this.free(stored);
      if (!hasErrorCode(error, 'ENOSPC', 'EDQUOT')) throw error;
      throw new NunatakError(
        'LIMIT_EXCEEDED',
        "The shuffle service's disk is full. Give it more room with --scratch-dir.",
      );
    }
  }

  private async free(stored: Stored): Promise<void> {
    if ('path' in stored) await rm(stored.path, { force: true });
    this.count(stored, -1);
  }

  private count<T extends Stored>(stored: T, sign: 1 | -1): T {
    this.usage['bytes' in stored ? 'memoryBytes' : 'diskBytes'] += sign * stored.length;
    this.usage.objects += sign;
    return stored;
  }
}
