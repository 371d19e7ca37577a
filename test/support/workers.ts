import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { onTestFinished } from 'vitest';
import { Passes } from '../../lib/access/passes.js';
import { DiskBudget } from '../../lib/cache/budget/disk-budget.js';
import { MemoryBudget } from '../../lib/cache/budget/memory-budget.js';
import type { Channel } from '../../lib/protocol/bus.js';
import { LocalBus } from '../../lib/protocol/local-bus.js';
import { HttpShuffleClient } from '../../lib/protocol/shuffle-client.js';
import type { Part } from '../../lib/protocol/task-spec.js';
import { listen } from '../../lib/service/http-server.js';
import { shuffleRoutes } from '../../services/shuffle/routes.js';
import { Shuffle } from '../../services/shuffle/shuffle.js';
import { startFaultProxy } from './fault-proxy.js';
import { stateFolder } from './warehouse.js';

/** A bus and shuffle nodes without a coordinator, whose part the test plays. They last until the test ends. */
export function startWorkers() {
  const [bus, passes, log] = [new LocalBus(), new Passes(randomUUID()), pino({ level: 'silent' })];
  const client = new HttpShuffleClient({ passes });
  onTestFinished(() => client.close());
  const newContext = () => ({
    bus,
    log,
    metrics: new Registry(),
    scratch: stateFolder(),
    memory: new MemoryBudget(2 ** 28),
    disk: new DiskBudget(2 ** 30),
  });

  /** Its address is that of a proxy, which can spoil requests. */
  async function addShuffle() {
    const context = newContext();
    const shuffle = new Shuffle(context, 64 * 1024 ** 2, client);
    const routes = shuffleRoutes(shuffle.store, passes);
    const server = await listen({ ...context, host: '127.0.0.1', port: 0, routes, isReady: () => true });
    const proxy = await startFaultProxy(server.url);
    shuffle.start(proxy.url);
    onTestFinished(async () => {
      shuffle.stop();
      await proxy.stop();
      await server.close();
    });
    async function put(run: string, name: string, bytes: Buffer): Promise<Part> {
      const object = { node: proxy.url, run, name };
      await shuffle.store.write(object, bytes.length, Readable.from([bytes]));
      return { object, partition: 0, offset: 0, length: bytes.length, rows: 1 };
    }
    return { shuffle, store: shuffle.store, proxy, address: proxy.url, put };
  }

  /** All that is said on a channel from now on. */
  function overhear<Message>(channel: Channel<Message>) {
    const heard: Message[] = [];
    bus.subscribe(channel, (message) => heard.push(channel.schema.parse(message)));
    return heard;
  }

  return { bus, passes, client, newContext, addShuffle, overhear };
}
