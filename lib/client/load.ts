import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { sum } from '../basics/collections.js';
import { messageOf, NunatakError } from '../errors.js';
import { DEFAULT_WAIT_SECONDS, type Job, type JobApi, jobSchema, type SubmitOptions } from '../protocol/job.js';
import { checkLoadSize, LOAD_MEDIA_TYPE, LOAD_ROUTE, type LoadApi, type LoadRequest } from '../protocol/load.js';
import { tablePathOf } from '../protocol/load.js';
import { parseTableOptions } from '../tables/files/table-options.js';
import { runQuery, type RunOptions, type SucceededJob } from './run-query.js';
import { jsonOf, type Servers } from './servers.js';

/** A server passes the files on before it answers, and is given the time to do so at this pace. */
const SLOWEST_BYTES_A_SECOND = 10 * 1024 ** 2;
const CHUNK_BYTES = 1024 ** 2;

/** `LoadApi.load`, over HTTP. */
export async function submitLoad(servers: Servers, request: LoadRequest, options: SubmitOptions = {}): Promise<Job> {
  const { table, files } = request;
  const { waitSeconds = DEFAULT_WAIT_SECONDS, idempotencyKey, signal } = options;
  tablePathOf(table);
  parseTableOptions(request.options ?? {});
  checkLoadSize(files);
  const query = new URLSearchParams({ ...request.options, wait: waitSeconds.toFixed(3) });
  for (const { name, size } of files) {
    query.append('fileName', name);
    if (size !== undefined) query.append('fileSize', `${size}`);
  }
  return servers.call({
    path: `${LOAD_ROUTE.slice(1).replace(':name', encodeURIComponent(table))}?${query.toString()}`,
    method: 'POST',
    headers: { 'content-type': LOAD_MEDIA_TYPE, 'idempotency-key': idempotencyKey || randomUUID() },
    body: () => request.open(),
    signal,
    waitSeconds: waitSeconds + sum(files, ({ size = 0 }) => size) / SLOWEST_BYTES_A_SECOND,
    read: async (response) => jobSchema.safeParse(await jsonOf(response)).data,
  });
}

/** Files on this machine, for a `LoadRequest`. */
export async function localFiles(paths: readonly string[]): Promise<Pick<LoadRequest, 'files' | 'open'>> {
  const unreadable = (path: string, why: string): NunatakError =>
    new NunatakError('NOT_FOUND', `Cannot read ${path}: ${why}`);
  const areDistinct = new Set(paths.map((path) => basename(path))).size === paths.length;
  const files = await Promise.all(
    paths.map(async (path) => {
      const found = await stat(path).catch((error: unknown) => Promise.reject(unreadable(path, messageOf(error))));
      if (!found.isFile()) throw unreadable(path, 'it is not a file');
      return { path, name: areDistinct ? basename(path) : path.slice(-255), size: found.size };
    }),
  );
  return {
    files: files.map(({ name, size }) => ({ name, size })),
    async *open(): AsyncIterable<Uint8Array> {
      for (const { path, size } of files) {
        const stream = createReadStream(path, { highWaterMark: CHUNK_BYTES });
        try {
          yield* stream as AsyncIterable<Uint8Array>;
        } catch (error) {
          throw unreadable(path, messageOf(error));
        }
        if (stream.bytesRead !== size) throw new NunatakError('CONFLICT', `${path} changed while it was read`);
      }
    },
  };
}

/** Runs a load to its end, as `runQuery` runs a statement. The signal ends the upload, or cancels the job. */
export function runLoad(
  jobs: JobApi,
  loader: LoadApi,
  request: LoadRequest,
  options: RunOptions = {},
): Promise<SucceededJob> {
  async function* open(): AsyncIterable<Uint8Array> {
    for await (const chunk of request.open()) {
      options.signal?.throwIfAborted();
      yield chunk;
    }
  }
  const api: JobApi = {
    submit: (_, submitting) => loader.load({ ...request, open }, submitting),
    get: jobs.get.bind(jobs),
    cancel: jobs.cancel.bind(jobs),
    list: jobs.list.bind(jobs),
    page: jobs.page.bind(jobs),
    download: jobs.download.bind(jobs),
  };
  return runQuery(api, { sql: '' }, options);
}
