/** Vended credentials, from MinIO's own token service. Nunatak has no keys of its own here. */
import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect as connectNats } from 'nats';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { type FaultProxy, startFaultProxy } from '../../../../support/fault-proxy.js';
import { TableWriter } from '../../../../support/iceberg/table-writer.js';
import { describeWithMinio, type Minio, startMinio } from '../../../../support/minio.js';
import { startNats } from '../../../../support/nats.js';
import { describeWithNats } from '../../../../support/programs.js';
import { failure, startFakeCatalog, type TableExtras } from '../../../../support/rest-catalog.js';
import { startServer } from '../../../../support/servers.js';
import { authorizationOf } from '../../../../support/sigv4.js';
import { PLAN_SHAPES, queryAll, stateFolder, temporaryFolder } from '../../../../support/warehouse.js';
import { expectFailure } from '../../lake.js';
import { connect } from '../fixtures.js';

const LOCATION = 's3://warehouse/s/t';
const SUM = 'SELECT sum(n)::INT FROM prod.s.t';
const TOTAL = [[4950]];
const HOUR_MS = 3_600_000;

describeWithMinio('vended credentials', () => {
  const folder = temporaryFolder();
  const table = new TableWriter(folder.path, { columns: { n: 'int' }, location: LOCATION });
  const secrets: string[] = [];
  let minio: Minio;
  let proxy: FaultProxy;
  beforeAll(async () => {
    minio = await startMinio();
    proxy = await startFaultProxy(minio.endpoint);
    await table.append('FROM range(100)', { rowsPerFile: 25, filesPerManifest: 2 });
    await minio.makeBucket('warehouse');
    await minio.upload(folder.path, LOCATION);
  });
  beforeEach(() => proxy.reset());
  afterAll(async () => {
    await Promise.all([proxy.stop(), minio.stop()]);
    folder.remove();
  });

  /** Temporary keys that can read only what lies below a part of the table. */
  async function assumeRole(part = '') {
    const Resource = `arn:aws:s3:::warehouse/s/t/${part}*`;
    const Policy = JSON.stringify({
      Version: '2012-10-17',
      Statement: [{ Effect: 'Allow', Action: 's3:GetObject', Resource }],
    });
    const body = new URLSearchParams({ Action: 'AssumeRole', Version: '2011-06-15', Policy }).toString();
    const headers = {
      'content-type': 'application/x-www-form-urlencoded',
      host: new URL(minio.endpoint).host,
      'x-amz-date': new Date().toISOString().replace(/[-:]|\.\d+/g, ''),
    };
    const authorization = authorizationOf(
      { method: 'POST', target: '/', headers, body },
      Object.keys(headers),
      minio.keys,
      'us-east-1',
      'sts',
    );
    const xml = await (
      await fetch(minio.endpoint, { method: 'POST', headers: { ...headers, authorization }, body })
    ).text();
    const [id, secret, token] = ['AccessKeyId', 'SecretAccessKey', 'SessionToken'].map(
      (tag) => new RegExp(`<${tag}>(.*?)<`).exec(xml)![1]!,
    );
    secrets.push(id!, secret!, token!);
    return {
      's3.access-key-id': id!,
      's3.secret-access-key': secret!,
      's3.session-token': token!,
      's3.session-token-expires-at-ms': `${Date.now() + HOUR_MS}`,
    };
  }

  const vended = async (part?: string): Promise<TableExtras> => ({
    config: { 's3.endpoint': proxy.url },
    'storage-credentials': [{ prefix: LOCATION, config: await assumeRole(part) }],
  });

  /** The first keys open the manifests, and MinIO refuses them at the first data file. */
  function vendTooLittleAtFirst() {
    let calls = 0;
    return () => vended(calls++ === 0 ? 'metadata/' : '');
  }

  async function serve(...request: Parameters<typeof connect>) {
    const connected = await connect(...request);
    connected.catalog.addTable(['s', 't'], table);
    return connected;
  }

  test.each([
    ['storage-credentials', () => vended()],
    ['config', async () => ({ config: { 's3.endpoint': proxy.url, ...(await assumeRole()) } })],
  ])('in %s open the table, and are asked for again by each query', async (_, vend) => {
    const { catalog, rows } = await serve({ vend });
    for (const shape of Object.values(PLAN_SHAPES)) expect(await rows(SUM, shape)).toEqual(TOTAL);
    expect(catalog.take(/tables/).map(({ headers }) => headers['if-none-match'])).toEqual(Array(4).fill(undefined));
  });

  test("give way to the catalog's own properties when none are asked for", async () => {
    const properties = { 's3.endpoint': proxy.url, ...(await assumeRole()), 'header.X-Iceberg-Access-Delegation': '' };
    const { catalog, rows } = await serve({ vend: () => vended('nothing') }, properties);
    expect(await rows(SUM)).toEqual(TOTAL);
    expect(catalog.requests.at(-1)!.headers).not.toHaveProperty('x-iceberg-access-delegation');
  });

  test.each([
    ['the credentials endpoint', ['credentials' as const], 't/credentials'],
    ['loading the table again', undefined, 't'],
  ])('that are refused in mid-query are renewed by %s', async (_, endpoints, renewal) => {
    const { catalog, rows } = await serve({ vend: vendTooLittleAtFirst(), endpoints });
    expect(await rows(SUM, PLAN_SHAPES.broadcast)).toEqual(TOTAL);
    expect(catalog.take(/tables/).map(({ target }) => target.split('tables/')[1])).toEqual(['t', renewal]);
  });

  test("are renewed with the table's own token", async () => {
    const vendKeys = vendTooLittleAtFirst();
    const vend = async () => ({ ...(await vendKeys()), config: { 's3.endpoint': proxy.url, token: 'of-table' } });
    const { catalog, rows } = await serve({ vend, endpoints: ['credentials'] }, { token: 'of-catalog' });
    expect(await rows(SUM)).toEqual(TOTAL);
    const tokens = catalog.take(/tables/).map(({ headers }) => headers.authorization);
    expect(tokens).toEqual(['Bearer of-catalog', 'Bearer of-table']);
  });

  test('that expire in mid-query are not sent again', async () => {
    // The clock passes their expiry, and stays within the fifteen minutes that S3 lets it be wrong by.
    const vend = async () => {
      const expiry = { 's3.session-token-expires-at-ms': `${Date.now() + 300_000}` };
      return { config: { 's3.endpoint': proxy.url, ...(await assumeRole()), ...expiry } };
    };
    const { rows } = await serve({ vend });
    onTestFinished(() => void vi.useRealTimers());
    proxy.inject(() => void (vi.isFakeTimers() || vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 300_000 })));
    expect(await rows(SUM)).toEqual(TOTAL);
    const [first, ...later] = proxy.requests.map(({ headers }) => headers['x-amz-security-token']);
    expect(later).not.toContain(first);
  });

  test('that are always refused name the catalog and the store', async () => {
    const { rows } = await serve({ vend: () => vended('metadata/') });
    await expectFailure(rows(SUM), 'FORBIDDEN', 'the catalog prod');
    await expectFailure(rows(SUM), 'FORBIDDEN', proxy.url);
  });

  test('are not renewed from a table that took the place of the one being read', async () => {
    const { catalog, rows } = await serve({ vend: () => vended('metadata/') });
    const body = { metadata: { 'table-uuid': randomUUID() }, ...(await vended()) };
    catalog.inject(() => (proxy.requests.length > 0 ? { status: 200, body } : undefined));
    await expectFailure(rows(SUM), 'CONFLICT', 'prod.s.t was dropped or renamed');
  });

  test('are not used by a cached plan once the catalog has withdrawn the table', async () => {
    const { catalog, rows } = await serve({ vend: () => vended() });
    expect(await rows(SUM)).toEqual(TOTAL);
    catalog.inject(() => failure(403));
    await expectFailure(rows(SUM), 'FORBIDDEN', 'The catalog prod refused to load the table s.t');
  });

  test('cannot be replaced by remote signing, though keys of our own can be', async () => {
    const vend = () => ({ config: { 's3.endpoint': proxy.url, 's3.remote-signing-enabled': 'true' } });
    await expectFailure((await serve({ vend })).rows(SUM), 'UNSUPPORTED', 'offers only remote signing for s.t');
    expect(await (await serve({ vend }, {}, minio.stores())).rows(SUM)).toEqual(TOTAL);
  });

  describeWithNats('on a cluster', () => {
    test('reach the leaves, are renewed there, and are in no log, task, record or file', async () => {
      const client = { id: 'nunatak', secret: `secret-${randomUUID()}` };
      const catalog = await startFakeCatalog({ client, vend: vendTooLittleAtFirst(), endpoints: ['credentials'] });
      onTestFinished(catalog.stop);
      catalog.addTable(['s', 't'], table);
      const [state, config, nats] = [stateFolder(), join(stateFolder(), 'config.json'), await startNats()];
      onTestFinished(nats.stop);
      const { host, username } = new URL(nats.url);
      const listener = await connectNats({ servers: host, token: username });
      onTestFinished(() => listener.close());
      const messages: string[] = [];
      listener.subscribe('>', {
        callback: (_, message) => message.subject.startsWith('nunatak.replies.') || messages.push(message.string()),
      });
      const properties = { credential: `${client.id}:${client.secret}` };
      writeFileSync(config, JSON.stringify({ catalogs: [{ name: 'prod', url: catalog.url, properties }] }));
      const flags = [
        '--config',
        config,
        '--nats',
        nats.url,
        '--leaves',
        '2',
        '--slots-per-leaf',
        '1',
        '--log-level',
        'debug',
      ];
      const cluster = await startServer('cluster', state, ...flags);
      onTestFinished(async () => void (await cluster.stop()));

      const settings = { ...PLAN_SHAPES.broadcast, metadata_planning: 'leaves' };
      expect((await queryAll(cluster.client, SUM, settings)).rows).toEqual(TOTAL);
      expect(catalog.take(/credentials/)).not.toEqual([]);
      catalog.inject(({ headers }) => failure(403, `${headers.authorization} ${secrets.at(-1)}`));
      await expectFailure(queryAll(cluster.client, SUM), 'FORBIDDEN', 'HTTP 403: Bearer *** ***');

      await listener.flush();
      const files = readdirSync(state, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
      const records = await (await fetch(`${cluster.url}/v1/queries`)).text();
      const seen = [JSON.stringify([cluster.log, cluster.text, messages]), records].concat(
        files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1')),
      );
      expect(messages.join()).toContain(`${LOCATION}/data/`);
      expect(
        [...secrets, ...catalog.tokens, client.secret].filter((secret) => seen.some((text) => text.includes(secret))),
      ).toEqual([]);
    });
  });
});
