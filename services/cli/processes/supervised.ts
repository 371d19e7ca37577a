import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from '../../../lib/errors.js';

const STOP_TIMEOUT_MS = 10_000;
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [250, 5000];

/** Starts a process, and gives it to `watch` at once. It resolves when the process serves, and rejects if it ends before. */
export type Launch<T> = (watch: (child: ChildProcess) => void) => Promise<T>;

/** A process that is started again whenever it ends, for as long as that takes, until it is told to stop. */
export class Supervised<T> {
  private readonly stopping = new AbortController();
  private child: ChildProcess | undefined;
  private ended: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly name: string,
    private readonly log: Logger,
    private readonly launch: Launch<T>,
  ) {}

  /** Only this first start can fail, since what stops it is most likely a fault in the options. */
  async start(): Promise<T> {
    const first = await this.startOnce();
    this.keepRunning().catch((error: unknown) => {
      if (!this.stopping.signal.aborted) throw error;
    });
    return first;
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    const { child } = this;
    if (!child) return;
    const timer = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
    // A role that is let go of stops without draining. A signal would kill one that has just had a signal of its own.
    if (child.connected) child.disconnect();
    else child.kill('SIGTERM');
    if (process.platform !== 'win32') child.kill('SIGCONT');
    await this.ended;
    clearTimeout(timer);
  }

  private startOnce(): Promise<T> {
    return this.launch((child) => {
      this.child = child;
      this.ended = once(child, 'exit').then(([code, signal]: unknown[]) => signal ?? code, messageOf);
      if (this.stopping.signal.aborted) child.kill('SIGKILL');
    });
  }

  private async keepRunning(): Promise<void> {
    const { signal } = this.stopping;
    for (let pause = FIRST_PAUSE_MS; ;) {
      const status = await this.ended;
      signal.throwIfAborted();
      this.log.warn({ role: 'cluster', status }, `restarting a ${this.name} that stopped`);
      await sleep(pause, undefined, { signal });
      try {
        await this.startOnce();
        pause = FIRST_PAUSE_MS;
      } catch (error) {
        signal.throwIfAborted();
        this.log.error({ role: 'cluster' }, messageOf(error));
        pause = Math.min(2 * pause, LONGEST_PAUSE_MS);
      }
    }
  }
}
