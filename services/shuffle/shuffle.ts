import { Gauge } from 'prom-client';
import { holdLease, newNodeId } from '../../lib/protocol/leases.js';
import { jobOfRun, RUNS } from '../../lib/protocol/messages.js';
import type { ServiceContext } from '../../lib/service/context.js';
import { ShuffleStore } from './shuffle-store.js';

const EXPIRY_INTERVAL_MS = 1000;

/** Holds the rows that stages pass to each other, and queries' results. */
export class Shuffle {
  readonly store: ShuffleStore;
  private readonly id = newNodeId('shuffle');
  private readonly stops: (() => void)[] = [];

  constructor(
    private readonly context: ServiceContext,
    memoryBytes: number,
  ) {
    this.store = new ShuffleStore(context.scratch, memoryBytes);
    const { usage } = this.store;
    const registers = [context.metrics];
    new Gauge({
      name: 'nunatak_shuffle_bytes',
      help: 'Bytes that the shuffle node holds',
      labelNames: ['tier'],
      registers,
      collect() {
        this.set({ tier: 'memory' }, usage.memoryBytes);
        this.set({ tier: 'disk' }, usage.diskBytes);
      },
    });
    new Gauge({
      name: 'nunatak_shuffle_objects',
      help: 'Task outputs that the shuffle node holds',
      registers,
      collect() {
        this.set(usage.objects);
      },
    });
  }

  /** `address` is where leaves and coordinators reach the store. */
  start(address: string): void {
    const { bus, log } = this.context;
    const report = (error: unknown): void => log.error({ err: error }, 'could not free shuffle data');
    const timer = setInterval(() => {
      this.store
        .expire()
        .then((runs) => runs.forEach((run) => log.debug({ queryId: jobOfRun(run) }, 'data expired')), report);
    }, EXPIRY_INTERVAL_MS);
    this.stops.push(
      () => clearInterval(timer),
      bus.subscribe(RUNS, (notice) => {
        if (notice.kind === 'alive') return notice.runs.forEach((run) => this.store.renew(run));
        if (notice.kind !== 'ended') return;
        this.store
          .end(notice.run, notice.keep, notice.keepMs)
          .then(() => log.info({ queryId: jobOfRun(notice.run), ...this.store.usage }, 'data freed'), report);
      }),
      holdLease(bus, this.id, () => ({ role: 'shuffle', address })),
    );
  }

  stop(): void {
    for (const stop of this.stops.splice(0)) stop();
  }
}
