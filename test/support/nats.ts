import { once } from 'node:events';
import { join } from 'node:path';
import { pino } from 'pino';
import { NatsBus } from '../../lib/protocol/nats-bus.js';
import { startNatsServer } from '../../services/cli/nats-server.js';
import { temporaryFolder } from './warehouse.js';

/** A real nats-server of the test's own. */
export async function startNats() {
  const folder = temporaryFolder();
  const server = await startNatsServer(join(folder.path, 'data'), folder.path);
  const exited = once(server.process, 'exit');
  const buses: NatsBus[] = [];
  return {
    url: server.url,
    async connect() {
      const bus = await NatsBus.connect(server.url, pino({ level: 'silent' }));
      buses.push(bus);
      return bus;
    },
    async stop() {
      await Promise.all(buses.splice(0).map((bus) => bus.close()));
      server.process.kill();
      await exited;
      folder.remove();
    },
  };
}

export type Nats = Awaited<ReturnType<typeof startNats>>;
