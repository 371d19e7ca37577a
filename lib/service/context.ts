import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { Bus } from '../protocol/bus.js';

/** What every service is given by the process that runs it. */
export interface ServiceContext {
  readonly bus: Bus;
  readonly log: Logger;
  readonly metrics: Registry;
  /** An empty folder of the service's own, which is removed when the process ends. */
  readonly scratch: string;
}
