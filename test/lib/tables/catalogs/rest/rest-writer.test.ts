import { expect, onTestFinished, test, vi } from 'vitest';
import { DAY_MS } from '../../../../../lib/basics/days.js';
import { type CatalogOptions, failure, startFakeCatalog } from '../../../../support/rest-catalog.js';
import { filesUnder, stateFolder } from '../../../../support/warehouse.js';
import { expectFailure } from '../../lake.js';
import { behavesAsACatalog, changing, STRICT } from '../changing.js';

async function connect(options: CatalogOptions = {}, properties: Record<string, string> = {}) {
  const folder = stateFolder();
  const catalog = await startFakeCatalog({ folder, endpoints: ['views'], ...options });
  onTestFinished(catalog.stop);
  const it = changing(
    { catalogs: [{ name: 'prod', url: catalog.url, properties }] },
    { catalog: 'prod', schema: 'main' },
  );
  await (await it.job()).createSchema(['main'], STRICT);
  return { ...it, catalog, dataFiles: () => filesUnder(folder).filter((name) => name.endsWith('.parquet')).length };
}

behavesAsACatalog(connect);

test('a commit is not sent twice unseen, and one that is refused removes its files', async () => {
  const it = await connect();
  await it.create('t', 1);
  for (const fault of ['lose', 'reset', failure(503), failure(429), failure(409)] as const) {
    const faults = [fault];
    it.catalog.inject(({ method }) => (method === 'POST' ? faults.shift() : undefined));
    await it.insert('t', 10);
  }
  it.catalog.inject(({ method }) => (method === 'POST' ? failure(403) : undefined));
  await expectFailure(it.insert('t', 100), 'FORBIDDEN', 'refused to commit to the table main.t');
  expect([await it.rows('t'), it.dataFiles()]).toEqual([51, 6]);
});

test('a drop, an undrop and a view are made once when answers are lost', async () => {
  const it = await connect();
  await it.create('t', 1);
  const seen = new Set<string>();
  it.catalog.inject(({ method, target }) =>
    method !== 'GET' && !seen.has(target) && seen.add(target) ? 'lose' : undefined,
  );
  await it.drop('t');
  await it.undrop('t');
  await it.view('v', 'SELECT 1');
  expect(await it.rows('t')).toBe(1);
});

test('VACUUM spares the files of a dropped table in the same folder', async () => {
  const it = await connect();
  onTestFinished(() => void vi.useRealTimers());
  await it.create('t', 1);
  await it.drop('t');
  await it.create('t', 2);
  vi.setSystemTime(Date.now() + 5 * DAY_MS);
  await it.vacuum('t');
  expect(it.dataFiles()).toBe(2);
});

test('a catalog without views or properties says so, and still drops tables', async () => {
  const it = await connect({ endpoints: [] });
  it.catalog.inject(({ target }) => (target.endsWith('/properties') ? failure(406) : undefined));
  await expectFailure(it.view('v', 'SELECT 1'), 'UNSUPPORTED', 'has no views');
  await it.create('t', 1);
  await it.drop('t');
  await expectFailure(it.undrop('t'), 'NOT_FOUND', 'keeps no namespace properties');
});

test("a signature covers a change's method and body", async () => {
  const sigv4 = { accessKeyId: 'id', secretAccessKey: 'secret', region: 'eu-west-1', service: 'glue' };
  const it = await connect(
    { sigv4 },
    {
      'rest.sigv4-enabled': 'true',
      'rest.signing-name': 'glue',
      'rest.signing-region': sigv4.region,
      'rest.access-key-id': sigv4.accessKeyId,
      'rest.secret-access-key': sigv4.secretAccessKey,
    },
  );
  await it.create('é', 1);
  expect(await it.drop('é')).toBe(true);
});
