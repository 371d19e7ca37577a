/** What a role does between SIGTERM and its stop. */
import { setTimeout as sleep } from 'node:timers/promises';
import { abortable } from '../../../lib/basics/abortable.js';
import type { Bus } from '../../../lib/protocol/bus.js';
import type { Coordinator } from '../../coordinator/coordinator.js';
import type { JobServer, Role } from './roles.js';

/** A task that is handed back costs little, and a result that is dropped is lost. A coordinator drains only when told to. */
export const DRAIN_SECONDS: Readonly<Partial<Record<Role, number>>> = { leaf: 25, shuffle: 300, cache: 25 };

/** Without its bus for this long, a node is of no more use to anyone, as when its whole cluster is being removed. */
const ALONE_SECONDS = 20;
/** For a load balancer to stop sending new connections. */
const NOTICE_MS = 5000;

export interface Drainer {
  readonly bus: Pick<Bus, 'isConnected'>;
  drain(until: AbortSignal): Promise<void>;
}

export async function drainWithin(drainer: Drainer, seconds: number, hurry: AbortSignal): Promise<void> {
  const until = new AbortController();
  let secondsAlone = 0;
  const timers = [
    setTimeout(() => until.abort(), seconds * 1000),
    setInterval(() => {
      secondsAlone = drainer.bus.isConnected ? 0 : secondsAlone + 1;
      if (secondsAlone >= ALONE_SECONDS) until.abort();
    }, 1000),
  ];
  await drainer.drain(AbortSignal.any([hurry, until.signal])).finally(() => timers.forEach(clearTimeout));
}

/** It serves on until its clients have gone elsewhere and its queries have ended, and then finishes its downloads. */
export async function drainCoordinator(coordinator: Coordinator, server: JobServer, until: AbortSignal): Promise<void> {
  server.turnAway();
  // A client of the PostgreSQL port cannot ask another coordinator about its job.
  const noticed = sleep(NOTICE_MS, undefined, { signal: until }).then(() => server.postgres?.close(until));
  const quiet = Promise.all([noticed, coordinator.finishQueries()]);
  await abortable(quiet, until).catch(() => undefined);
  await Promise.all([server.close(until.aborted ? undefined : until), coordinator.jobs.stop()]);
}
