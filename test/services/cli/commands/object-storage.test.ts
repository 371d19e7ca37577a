import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { openDuckDb } from '../../../support/duckdb.js';
import { startFaultProxy } from '../../../support/fault-proxy.js';
import { describeWithMinio, type Minio, startMinio } from '../../../support/minio.js';
import { describeWithNats } from '../../../support/programs.js';
import { startServer } from '../../../support/servers.js';
import { eventually } from '../../../support/waiting.js';
import { PLAN_SHAPES, queryAll } from '../../../support/warehouse.js';
import { openWorkplace } from '../command.js';

const { at, put, run, start } = openWorkplace();
const SUM = 'SELECT sum(i) AS n FROM t';

const commandOf = (pid: number) =>
  String(
    existsSync('/proc')
      ? readFileSync(`/proc/${pid}/cmdline`)
      : execFileSync('ps', ['-ww', '-o', 'args=', '-p', `${pid}`]),
  );

test('a query on local files does not load the AWS SDK', async () => {
  put('loaded.cjs', "process.on('exit', () => console.error(Object.keys(require.cache).join('\\n')))");
  const { stderr } = await run(['query', 'SELECT 1'], { node: ['--require', at('loaded.cjs')] });
  expect(stderr).toContain('pino');
  expect(stderr).not.toMatch(/@aws-sdk|@smithy/);
});

describeWithMinio('the command line on S3', () => {
  let minio: Minio;
  const query = (env: Record<string, string>) => run(['query', '--lake', 's3://data', '--format', 'csv', SUM], { env });

  beforeAll(async () => {
    minio = await startMinio();
    const duck = await openDuckDb();
    for (const name of ['a', 'b']) await duck.write(at(`lake/t/${name}.parquet`), 'FROM range(100) t(i)');
    duck.close();
    await minio.upload(at('lake'), await minio.makeBucket('data'));
  });
  afterAll(() => minio.stop());

  test("the SDK's variables are enough, and it prints nothing of its own", async () => {
    const env = { ...minio.env, AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: '' };
    expect(await query(env)).toEqual({ code: 0, stdout: 'n\n9900\n', stderr: '' });
  });

  test('a variable can hold the stores', async () => {
    expect(await query({ NUNATAK_STORES: JSON.stringify(minio.stores()) })).toMatchObject({ stdout: 'n\n9900\n' });
  });

  test('a refusal is one line', async () => {
    const why = "refused the credentials from this process's AWS settings (HTTP 403 SignatureDoesNotMatch)";
    expect(await query({ ...minio.env, AWS_SECRET_ACCESS_KEY: 'wrong' })).toMatchObject({
      code: 1,
      stderr: `UNAUTHENTICATED: Cannot read s3://data: the store at ${minio.endpoint} ${why}\n`,
    });
  });

  test.each([
    ['the lake', 'list-type'],
    ['a file', '.parquet'],
  ])('Ctrl-C ends a wait for %s', async (_, part) => {
    const proxy = await startFaultProxy(minio.endpoint);
    onTestFinished(proxy.stop);
    proxy.inject(({ path }) => (path.includes(part) ? 'stall' : undefined));
    const env = { ...minio.env, AWS_ENDPOINT_URL: proxy.url };
    const { child, ended } = start(['query', '--lake', 's3://data', '--cache-dir', 'empty', SUM], { env });
    await eventually(() => proxy.requests.some(({ path }) => path.includes(part))).toBe(true);
    child.kill('SIGINT');
    expect(await ended).toMatchObject({ code: 130, stderr: 'Cancelled\n' });
  });

  describeWithNats('a cluster', () => {
    test('gives its roles the config, with no secret in a command line or a log', async () => {
      put('secret', minio.keys.secretAccessKey);
      const keys = { ...minio.keys, secretAccessKey: { file: 'secret' } };
      const catalogs = [{ name: 'prod', url: minio.endpoint, properties: { token: 'hidden' } }];
      put('cluster.yaml', JSON.stringify({ lake: 's3://data', stores: [{ ...minio.stores()[0], keys }], catalogs }));
      const cluster = await startServer(
        'cluster',
        at('state'),
        '--config',
        at('cluster.yaml'),
        '--mirror-size',
        '8MiB',
      );
      onTestFinished(async () => void (await cluster.stop()));

      expect((await queryAll(cluster.client, SUM, PLAN_SHAPES.broadcast)).rows).toEqual([['9900']]);
      const pids = ['leaf', 'coordinator'].flatMap((role) => cluster.listeners(role).map(({ pid }) => pid));
      const commands = pids.map(commandOf).join('\n');
      expect(commands.match(/--config/g)).toHaveLength(3);
      expect(commands + JSON.stringify(cluster.log)).not.toMatch(/testsecret|hidden/);
      expect(cluster.text).toEqual([]);
    });
  });
});
