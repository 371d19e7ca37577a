import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import pLimit, { type LimitFunction } from 'p-limit';
import { abortable } from '../../basics/abortable.js';
import { FileFault } from '../../formats/columns/faults.js';
import type { Reply } from './worker.js';
import type { Order, WrittenChunks } from './write-chunks.js';

/** A thread that has been idle for so long ends, and gives back its memory. */
const IDLE_MS = 60_000;

/** Threads that decode files, so that the leaf's own goes on answering. They start when there is work. */
export class Decoders {
  private readonly turns: LimitFunction;
  private readonly idle = new Map<Worker, NodeJS.Timeout>();
  private isClosed = false;

  constructor(readonly threads: number) {
    this.turns = pLimit(threads);
  }

  /** Aborting ends the thread, wherever it is. A fault of the file is a `FileFault`. */
  run(order: Order, signal: AbortSignal): Promise<WrittenChunks> {
    return abortable(
      this.turns(() => this.runNow(order, signal)),
      signal,
    );
  }

  close(): void {
    this.isClosed = true;
    for (const worker of this.idle.keys()) this.end(worker);
  }

  private async runNow(order: Order, signal: AbortSignal): Promise<WrittenChunks> {
    signal.throwIfAborted();
    const worker = this.take();
    let reply: Reply;
    try {
      worker.postMessage(order);
      [reply] = (await once(worker, 'message', { signal })) as [Reply];
    } catch (error) {
      await worker.terminate();
      throw signal.aborted ? signal.reason : error;
    }
    worker.unref();
    this.idle.set(worker, setTimeout(() => this.end(worker), this.isClosed ? 0 : IDLE_MS).unref());
    if ('written' in reply) return reply.written;
    if ('fault' in reply) throw new FileFault(reply.fault.message, reply.fault.code);
    throw Object.assign(new Error(reply.failure.message), { code: reply.failure.code });
  }

  private take(): Worker {
    // A thread cannot run TypeScript, so the package names the built file.
    const [worker = new Worker(createRequire(import.meta.url).resolve('#decoder'), { execArgv: [] })] =
      this.idle.keys();
    clearTimeout(this.idle.get(worker));
    this.idle.delete(worker);
    worker.ref();
    return worker;
  }

  private end(worker: Worker): void {
    clearTimeout(this.idle.get(worker));
    this.idle.delete(worker);
    void worker.terminate();
  }
}
