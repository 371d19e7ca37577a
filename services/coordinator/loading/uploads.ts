import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { ANONYMOUS, type Principal } from '../../../lib/access/principal.js';
import { sum } from '../../../lib/basics/collections.js';
import { digestOfJson } from '../../../lib/basics/digest.js';
import { BusyError, hasErrorCode, NunatakError } from '../../../lib/errors.js';
import { LIMITS } from '../../../lib/limits.js';
import { DEFAULT_WAIT_SECONDS, type Job, type SubmitOptions } from '../../../lib/protocol/job.js';
import {
  checkLoadSize,
  type LoadApi,
  type LoadRequest,
  loadTooLarge,
  tablePathOf,
} from '../../../lib/protocol/load.js';
import { RUNS, uploadRunOf } from '../../../lib/protocol/messages.js';
import type { ShuffleClient } from '../../../lib/protocol/shuffle-client.js';
import type { ServiceContext } from '../../../lib/service/context.js';
import { writeStreamTo } from '../../../lib/service/scratch.js';
import { LAKE } from '../../../lib/sql/views.js';
import { type Upload, UPLOAD_OBJECT } from '../../../lib/storage/upload.js';
import type { CatalogSet } from '../../../lib/tables/catalogs/catalog-set.js';
import { DEFAULT_SCHEMA } from '../../../lib/tables/catalogs/names.js';
import { parseTableOptions } from '../../../lib/tables/files/table-options.js';
import { newJobId } from '../jobs/job-record.js';
import type { Jobs } from '../jobs/jobs.js';
import { describeLoad } from './load-order.js';

const BUFFER_BYTES = 1024 ** 2;
const UPLOADS_OF_USER = LIMITS.uploads / 2;

export interface UploadsOptions extends Pick<ServiceContext, 'bus' | 'scratch'> {
  readonly jobs: Jobs;
  readonly catalogsFor: (principal: Principal, signal: AbortSignal) => CatalogSet;
  readonly shuffle: ShuffleClient;
  pickShuffle(): string;
}

/** Takes files from clients, hands them to the shuffle service, and starts a job for them. Any coordinator can. */
export class Uploads {
  /** The user of each upload that is arriving. */
  private readonly arriving: string[] = [];

  constructor(private readonly options: UploadsOptions) {}

  /** `gone` aborts when the client has left. Until there is a job, that ends the load. */
  as(principal: Principal, gone: AbortSignal = new AbortController().signal): LoadApi {
    return { load: (request, options) => this.load(principal, request, options ?? {}, gone) };
  }

  private async load(
    principal: Principal,
    request: LoadRequest,
    submitting: SubmitOptions,
    signal: AbortSignal,
  ): Promise<Job> {
    const { jobs, catalogsFor } = this.options;
    const { waitSeconds = DEFAULT_WAIT_SECONDS, idempotencyKey } = submitting;
    const [table, options] = [tablePathOf(request.table), { ...request.options }];
    const parsed = parseTableOptions(options);
    checkLoadSize(request.files);
    const changes = await catalogsFor(principal, signal).changes(
      { catalog: LAKE, schema: DEFAULT_SCHEMA },
      { id: newJobId(Date.now()), signal },
    );
    await changes.openOrMakeRoom(table);

    const { id, upload, contents } = await this.receive(principal, request, signal);
    const digest = digestOfJson([table, parsed, upload.files, contents]);
    const load = { table, options, upload, digest };
    // After any other failure there may be a job all the same. An upload that none claims expires by itself.
    const freeIfRefused = (error: unknown): never => {
      if (hasErrorCode(error, 'CONFLICT', 'LIMIT_EXCEEDED', 'INVALID_QUERY', 'FORBIDDEN')) this.free(upload.run);
      throw error;
    };
    const { job, upload: used } = await jobs
      .submit(principal, { sql: describeLoad(load) }, waitSeconds, idempotencyKey, { id, load })
      .catch(freeIfRefused);
    if (used !== upload.run) this.free(upload.run);
    return jobs.as(principal).get(job.id, 0);
  }

  /** The shuffle service must be told a length, and takes no slow client, so the bytes go by way of this disk. */
  private async receive(
    { user }: Principal,
    request: LoadRequest,
    signal: AbortSignal,
  ): Promise<{ id: string; upload: Upload; contents: string }> {
    if (this.arriving.length >= LIMITS.uploads)
      throw new BusyError(`The coordinator is receiving ${LIMITS.uploads} uploads. Send this one again later.`);
    // A server that asks for no token cannot tell its users apart.
    if (user !== ANONYMOUS.user && this.arriving.filter((it) => it === user).length >= UPLOADS_OF_USER)
      throw new BusyError(`A user can send ${UPLOADS_OF_USER} uploads at once. Send this one again later.`);
    const { scratch, shuffle } = this.options;
    const path = join(scratch, `upload-${newJobId(Date.now())}`);
    this.arriving.push(user);
    try {
      const { length, contents } = await spool(request, path, signal);
      // A job's id says when it was made, and an upload may have taken minutes.
      const id = newJobId(Date.now());
      const object = { node: this.options.pickShuffle(), run: uploadRunOf(id), name: UPLOAD_OBJECT };
      const body = createReadStream(path, { highWaterMark: BUFFER_BYTES });
      try {
        await shuffle.write(object, length, body, signal);
        signal.throwIfAborted();
      } catch (error) {
        body.destroy();
        this.free(object.run);
        throw error;
      }
      const files = request.files.map(({ name, size = length }) => ({ name, size }));
      return { id, upload: { node: object.node, run: object.run, files }, contents };
    } finally {
      this.arriving.splice(this.arriving.indexOf(user), 1);
      await rm(path, { force: true });
    }
  }

  private free(run: string): void {
    this.options.bus.publish(RUNS, { kind: 'ended', run, keep: [], keepMs: 0 });
  }
}

async function spool(
  request: LoadRequest,
  path: string,
  signal: AbortSignal,
): Promise<{ length: number; contents: string }> {
  const { files } = request;
  const isSized = files.every(({ size }) => size !== undefined);
  if (!isSized && files.length > 1)
    throw new NunatakError('INVALID_QUERY', 'Of several files, each needs its fileSize');
  const stated = sum(files, ({ size = 0 }) => size);
  const misstated = (): NunatakError =>
    new NunatakError('INVALID_QUERY', `The files are said to have ${stated} bytes, and the body has another length`);
  const hash = createHash('sha256');
  async function* checked(): AsyncIterable<Uint8Array> {
    let received = 0;
    for await (const chunk of request.open()) {
      received += chunk.length;
      if (isSized ? received > stated : received > LIMITS.loadBytes) throw isSized ? misstated() : loadTooLarge();
      hash.update(chunk);
      yield chunk;
    }
  }
  const length = await writeStreamTo(path, checked(), { highWaterMark: BUFFER_BYTES, signal }).catch(
    (error: unknown) => {
      if (!hasErrorCode(error, 'ENOSPC', 'EDQUOT')) throw error;
      throw new NunatakError('LIMIT_EXCEEDED', "The coordinator's disk is full. Give it more room with --scratch-dir.");
    },
  );
  if (isSized && length !== stated) throw misstated();
  if (length === 0) throw new NunatakError('BAD_DATA', `There is nothing to load: ${files[0]?.name} is empty`);
  return { length, contents: hash.digest('hex') };
}
