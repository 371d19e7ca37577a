import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { pino } from 'pino';
import { NatsBus, type NatsOptions } from '../../lib/protocol/nats-bus.js';
import { findNatsServer, type NatsServerOptions, startNatsServer } from '../../services/cli/processes/nats-server.js';
import { temporaryFolder } from './warehouse.js';

/** A real nats-server of the test's own. */
export async function startNats({ tls }: Pick<NatsServerOptions, 'tls'> = {}) {
  const folder = temporaryFolder();
  const data = join(folder.path, 'data');
  let server = await startNatsServer(data, folder.path, { tls });
  const { url, port, token } = server;
  const buses: NatsBus[] = [];
  const kill = async () => void (server.process.kill('SIGKILL') && (await once(server.process, 'exit')));
  return {
    url,
    async connect(options?: NatsOptions, urls = url) {
      const bus = await NatsBus.connect(urls, pino({ level: 'silent' }), options);
      buses.push(bus);
      return bus;
    },
    kill,
    freeze: () => void server.process.kill('SIGSTOP'),
    thaw: () => void server.process.kill('SIGCONT'),
    /** At the same address. */
    async restart({ losesData = false } = {}) {
      await kill();
      if (losesData) rmSync(data, { recursive: true });
      server = await startNatsServer(data, folder.path, { tls, port, token });
    },
    async stop() {
      await Promise.all(buses.splice(0).map((bus) => bus.close()));
      await kill();
      folder.remove();
    },
  };
}

export type Nats = Awaited<ReturnType<typeof startNats>>;

/** Three servers that replicate their streams. They must know each other's ports before they start. */
export async function startNatsCluster() {
  const folder = temporaryFolder();
  const holders = Array.from({ length: 6 }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(holders.map((holder) => once(holder, 'listening')));
  const addresses = holders.map((holder) => `127.0.0.1:${(holder.address() as AddressInfo).port}`);
  await Promise.all(holders.map((holder) => once(holder.close(), 'close')));
  const [urls, routes] = [addresses.slice(0, 3), addresses.slice(3).map((address) => `nats://${address}`)];
  const servers = urls.map((url, index) => {
    const own = ['-n', `n${index}`, '-a', '127.0.0.1', '-p', url.split(':')[1]!, '-sd', join(folder.path, `${index}`)];
    const cluster = ['--cluster_name', 'test', '--cluster', routes[index]!, '--routes', routes.join()];
    return spawn(findNatsServer()!, ['-js', ...own, ...cluster], { stdio: 'ignore' });
  });
  const bus = await NatsBus.connect(urls.join(), pino({ level: 'silent' }), { waitMs: 60_000 });
  return {
    connection: bus.connection,
    async stop() {
      await bus.close();
      await Promise.all(servers.map((server) => server.kill('SIGKILL') && once(server, 'exit')));
      folder.remove();
    },
  };
}
