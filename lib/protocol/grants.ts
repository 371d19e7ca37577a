/** Secrets never travel in tasks. A task carries a grant, which a leaf trades with the coordinator for as long as the query runs. */
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { abortable } from '../basics/abortable.js';
import { NunatakError } from '../errors.js';
import { type StoreAccess, storeAccessSchema, type Vendor } from '../storage/vendor.js';
import type { Bus, Channel } from './bus.js';
import { errorSchema, shortErrorBody } from './job.js';
import { type Grant, identifierSchema } from './task-spec.js';

const tradeSchema = z.object({ token: z.string(), wasRefused: z.boolean(), replyTo: identifierSchema });
const replySchema = z.union([
  z.object({ access: z.array(storeAccessSchema).readonly() }),
  z.object({ error: errorSchema }),
]);

type Reply = z.infer<typeof replySchema>;

const REPLY_MS = 60_000;

function tradesFor(coordinator: string): Channel<z.infer<typeof tradeSchema>> {
  return { subject: `nunatak.grants.${coordinator}`, schema: tradeSchema };
}

function repliesFor(id: string): Channel<Reply> {
  return { subject: `nunatak.replies.${id}`, schema: replySchema };
}

/** The coordinator's side. */
export class Grants {
  readonly stop: () => void;
  private readonly vendors = new Map<string, Vendor>();

  constructor(
    private readonly coordinator: string,
    bus: Bus,
  ) {
    this.stop = bus.subscribe(tradesFor(coordinator), ({ token, wasRefused, replyTo }) => {
      void this.trade(token, wasRefused).then((reply) => bus.publish(repliesFor(replyTo), reply));
    });
  }

  issue(vendor: Vendor): Grant {
    const token = randomUUID();
    this.vendors.set(token, vendor);
    return { coordinator: this.coordinator, token, vendor: { id: vendor.id, name: vendor.name } };
  }

  revoke({ token }: Grant): void {
    this.vendors.delete(token);
  }

  private async trade(token: string, wasRefused: boolean): Promise<Reply> {
    try {
      const vendor = this.vendors.get(token);
      if (!vendor) throw new NunatakError('UNAVAILABLE', 'The query that a grant was for has ended');
      return { access: await vendor.vend(wasRefused, AbortSignal.timeout(REPLY_MS)) };
    } catch (error) {
      return { error: shortErrorBody(error) };
    }
  }
}

/** The leaf's side. */
export function vendorOf(bus: Bus, { coordinator, token, vendor }: Grant): Vendor {
  async function vend(wasRefused: boolean, signal?: AbortSignal): Promise<readonly StoreAccess[]> {
    signal?.throwIfAborted();
    const replyTo = randomUUID();
    let settle!: (reply?: Reply) => void;
    const settled = new Promise<Reply | undefined>((resolve) => (settle = resolve));
    const [unsubscribe, timer] = [bus.subscribe(repliesFor(replyTo), settle), setTimeout(settle, REPLY_MS)];
    bus.publish(tradesFor(coordinator), { token, wasRefused, replyTo });
    const reply = await abortable(settled, signal).finally(() => {
      unsubscribe();
      clearTimeout(timer);
    });
    if (!reply) throw new NunatakError('UNAVAILABLE', `The coordinator gave no credentials from ${vendor.name}`);
    if ('error' in reply) throw new NunatakError(reply.error.code, reply.error.message);
    return reply.access;
  }
  return { ...vendor, vend };
}
