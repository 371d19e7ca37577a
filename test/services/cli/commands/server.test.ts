import { writeFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { NunatakClient, runQuery } from '../../../../lib/client/index.js';
import { JetStreamStore } from '../../../../lib/state/jetstream-store.js';
import { tokensInFolder } from '../../../../services/cli/roles/token-source.js';
import { TokenStore } from '../../../../services/coordinator/access/token-store.js';
import { type Nats, startNats } from '../../../support/nats.js';
import { describeWithNats } from '../../../support/programs.js';
import { scrape, type Server, startServer } from '../../../support/servers.js';
import { ENDLESS_SQL, eventually } from '../../../support/waiting.js';
import { openWorkplace } from '../command.js';

const { at, run } = openWorkplace();
const status = async (url: string) => (await fetch(url)).status;

describeWithNats('roles with a secret, and tokens in NATS', () => {
  let nats: Nats;
  let [coordinator, shuffle]: Server[] = [];
  let leaves: Server[];
  let client: NunatakClient;
  const started: Server[] = [];

  async function start(role: string, ...flags: string[]) {
    const server = await startServer(role, at('state'), '--nats', nats.url, ...flags);
    started.push(server);
    return server;
  }

  async function occupy(leaf: Server, pool: string) {
    const { id } = await client.submit({ sql: ENDLESS_SQL, settings: { pool } }, { waitSeconds: 0 });
    await eventually(() => scrape(leaf.url, 'nunatak_leaf_slots_used')).toBe(1);
    return id;
  }

  beforeAll(async () => {
    nats = await startNats();
    for (const name of ['right', 'wrong']) writeFileSync(at(name), `the-${name}-cluster-secret`);
    [coordinator, shuffle, ...leaves] = await Promise.all([
      start('coordinator', '--cluster-secret-file', at('right')),
      start('shuffle', '--cluster-secret-file', at('wrong')),
      start('leaf', '--slots', '1', '--drain-seconds', '3600'),
      start('leaf', '--slots', '1', '--drain-seconds', '1', '--pool', 'brief'),
    ]);
  });
  afterAll(async () => {
    await Promise.all(started.map((server) => server.stop()));
    await nats.stop();
  });

  it('goes by the tokens of its state folder too, and revokes them there', async () => {
    const [folder] = tokensInFolder(at('state')).stores;
    const { id, token } = await folder.create({ user: 'root', rights: [{ level: 'admin', on: [] }] });
    const call = (method: string, path: string) =>
      fetch(`${coordinator!.url}/v1/tokens${path}`, { method, headers: { authorization: `Bearer ${token}` } });
    expect(await (await call('GET', '')).json()).toMatchObject({ tokens: [{ id }] });
    expect(await status(`${coordinator!.url}/v1/queries`)).toBe(401);
    expect([(await call('DELETE', `/${id}`)).status, (await call('GET', '')).status]).toEqual([200, 401]);
    expect(await folder.list()).toEqual([]);
  });

  it('goes by a token made with --nats, also after NATS has lost its data', async () => {
    const { stdout } = await run(['token', 'create', '--user', 'ana', '--nats', nats.url]);
    client = new NunatakClient(coordinator!.url, { token: stdout.trim() });
    expect((await client.list()).queries).toEqual([]);
    const { connection } = await nats.connect();
    const { streams } = await connection.jetstreamManager();
    for await (const name of streams.names()) await streams.delete(name);
    const store = new TokenStore(await JetStreamStore.open(connection));
    await eventually(() => store.list()).toMatchObject([{ user: 'ana' }]);
    expect(await status(`${coordinator!.url}/v1/queries`)).toBe(401);
  });

  it('names secrets that differ as the cause of a failure', async () => {
    await expect(runQuery(client, { sql: 'SELECT 1' })).rejects.toThrow(/another cluster secret/);
    expect(await shuffle!.stop('SIGTERM')).toBe(0);
    await start('shuffle', '--cluster-secret-file', at('right'));
    expect((await runQuery(client, { sql: 'SELECT 1' })).result.rows).toEqual([[1]]);
  });

  it('ends a drain after --drain-seconds', async () => {
    const id = await occupy(leaves[1]!, 'brief');
    expect(await leaves[1]!.stop('SIGTERM')).toBe(0);
    await client.cancel(id);
  });

  it('is healthy but not ready while it drains, and ends the drain on a second signal', async () => {
    const leaf = leaves[0]!;
    await occupy(leaf, 'default');
    void leaf.stop('SIGTERM');
    await eventually(() => status(`${leaf.url}/readyz`)).toBe(503);
    expect([await status(`${leaf.url}/healthz`), await scrape(leaf.url, 'nunatak_leaf_slots_used')]).toEqual([200, 1]);
    expect(await leaf.stop('SIGTERM')).toBe(0);
  });
});
