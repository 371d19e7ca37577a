import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { delimiter, join } from 'node:path';
import { inspect } from 'node:util';
import { PutBucketPolicyCommand } from '@aws-sdk/client-s3';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import type { StoreConfig } from '../../../lib/storage/store-config.js';
import { Stores } from '../../../lib/storage/stores.js';
import type { StoreAccess, Vendor } from '../../../lib/storage/vendor.js';
import { type FaultProxy, startFaultProxy } from '../../support/fault-proxy.js';
import { describeWithMinio, type Minio, startMinio } from '../../support/minio.js';
import { describeWithProgram } from '../../support/programs.js';
import { stateFolder } from '../../support/warehouse.js';
import { expectFailure } from '../tables/lake.js';

const FILE = 's3://data/t/file';
const WRONG = { accessKeyId: 'hidden-id', secretAccessKey: 'hidden-secret', sessionToken: 'hidden-token' };

afterEach(() => void vi.unstubAllEnvs());

const read = async (configs: StoreConfig[] = [], vendor?: Vendor, location = FILE) =>
  String(await new Stores(configs, { backoffMs: 1 }).for(vendor).read(location, 0, 99));

function setVariables(variables: Record<string, string | undefined>) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
}

function vendorOf(...answers: StoreAccess[][]) {
  const vend = vi.fn<Vendor['vend']>(async () => (answers.length > 1 ? answers.shift()! : answers[0]!));
  return { id: 'prod/t', name: 'the catalog prod', vend };
}

async function expectDiscreetFailure(work: Promise<unknown>, code: string, text: string) {
  await expectFailure(work, code, text);
  expect(inspect(await work.catch((error) => error), { depth: 9 })).not.toMatch(/hidden|Signature=|testsecret/);
}

test.each(['gs://b/k', 'abfss://c@a.dfs.example/k', 'hdfs://node:8020/k', 'https://me:hidden@a.example/k?sig=hidden'])(
  'the scheme of %s is refused by name',
  (location) => expectDiscreetFailure(read([], undefined, location), 'UNSUPPORTED', `${location.split(':')[0]}://`),
);

test.each(['s3://', 's3:///key', 's3://id:hidden/hidden@bucket/key'])('%s names no bucket', (location) =>
  expectDiscreetFailure(read([], undefined, location), 'BAD_DATA', 'does not name a bucket'),
);

test('an endpoint that is no URL is refused', async () => {
  setVariables({ AWS_ENDPOINT_URL: 'localhost:9000' });
  await expectFailure(read(), 'INVALID_QUERY', 'AWS_ENDPOINT_URL');
});

describeWithMinio('stores in a region of their own', () => {
  let [minio, proxy] = [] as unknown as [Minio, FaultProxy];

  beforeAll(async () => {
    minio = await startMinio({ region: 'eu-north-1' });
    proxy = await startFaultProxy(minio.endpoint);
    for (const bucket of ['data', 'data-old', 'open'])
      await minio.put(`${await minio.makeBucket(bucket)}/t/file`, bucket);
  });
  afterEach(() => proxy.reset());
  afterAll(() => proxy.stop().finally(minio.stop));

  describe("the SDK's settings", () => {
    test('variables are enough, and a bucket is named in the path and not in the host', async () => {
      setVariables({ ...minio.env, AWS_ENDPOINT_URL: proxy.url.replace('127.0.0.1', 'localhost') });
      expect(await read()).toBe('data');
      expect(proxy.requests).toMatchObject([{ path: expect.stringMatching(/^\/data\/t\/file/) }]);
    });

    test.each([undefined, '', 'us-west-2'])('with the region %j, the right one is learned once', async (region) => {
      setVariables({ ...minio.env, AWS_ENDPOINT_URL_S3: proxy.url, AWS_REGION: region });
      const store = new Stores().for();
      expect(await store.stat(FILE)).toMatchObject({ size: 4 });
      expect(String(await store.read(FILE, 0, 4))).toBe('data');
      expect(proxy.requests).toHaveLength(3);
      expect(await read()).toBe('data');
    });

    test("Amazon's redirect to another region is followed", async () => {
      proxy.failNext({ status: 301, code: 'PermanentRedirect', headers: { 'x-amz-bucket-region': 'eu-north-1' } });
      expect(await read([{ prefix: 's3://', endpoint: proxy.url, keys: minio.keys }])).toBe('data');
      expect(proxy.requests).toHaveLength(2);
    });

    test('a profile gives the endpoint, the region and the keys', async () => {
      const file = join(stateFolder(), 'config');
      const keys = `aws_access_key_id=${minio.keys.accessKeyId}\naws_secret_access_key=${minio.keys.secretAccessKey}`;
      writeFileSync(file, `[profile lake]\nendpoint_url=${proxy.url}\nregion=eu-north-1\n${keys}\n`);
      setVariables({
        AWS_CONFIG_FILE: file,
        AWS_PROFILE: 'lake',
        AWS_ENDPOINT_URL: undefined,
        AWS_ENDPOINT_URL_S3: undefined,
      });
      expect(await read()).toBe('data');
      expect(proxy.requests).toHaveLength(1);
    });

    test("a pod's identity token is traded for keys, which sign with their session token", async () => {
      const token = join(stateFolder(), 'token');
      writeFileSync(token, 'identity');
      setVariables({
        AWS_ENDPOINT_URL: proxy.url,
        AWS_WEB_IDENTITY_TOKEN_FILE: token,
        AWS_ROLE_ARN: 'arn:aws:iam::123456789012:role/reader',
      });
      const keys = '<AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey><SessionToken>c</SessionToken>';
      const result = `<AssumeRoleWithWebIdentityResult><Credentials>${keys}</Credentials></AssumeRoleWithWebIdentityResult>`;
      proxy.failNext(
        { status: 200, body: `<AssumeRoleWithWebIdentityResponse>${result}</AssumeRoleWithWebIdentityResponse>` },
        { status: 206, body: 'data', headers: { 'content-range': 'bytes 0-3/4' } },
      );
      expect(await read()).toBe('data');
      expect(proxy.requests[1]?.headers).toMatchObject({ 'x-amz-security-token': 'c' });
    });

    test('without credentials nothing is sent, and the message says what to set', async () => {
      setVariables({ AWS_ENDPOINT_URL: proxy.url });
      await expectFailure(read(), 'UNAUTHENTICATED', `found for the store at ${proxy.url}. Set AWS_ACCESS_KEY_ID`);
      await expectFailure(read([], vendorOf([])), 'UNAUTHENTICATED', 'the catalog prod gave none');
      expect(proxy.requests).toEqual([]);
    });

    test.each([{ AWS_ACCESS_KEY_ID: 'hidden-id' }, { AWS_SECRET_ACCESS_KEY: 'hidden-secret' }])(
      'the store that refuses %j is named',
      async (wrong) => {
        setVariables({ ...minio.env, ...wrong });
        await expectDiscreetFailure(read(), 'UNAUTHENTICATED', `${minio.endpoint} refused the credentials`);
        await expectDiscreetFailure(new Stores().for().stat(FILE), 'UNAUTHENTICATED', minio.endpoint);
      },
    );
  });

  describe('configured stores', () => {
    test('the longest prefix counts, under any name of the scheme, and a bucket is not a prefix of another', async () => {
      setVariables(minio.env);
      const { keys } = minio;
      const configs = [
        { prefix: 's3://data', keys: WRONG },
        { prefix: 's3a://data/t/', endpoint: proxy.url, keys },
      ];
      expect(await read(configs, undefined, 's3://data-old/t/file')).toBe('data-old');
      await expectDiscreetFailure(read(configs, undefined, 's3://data/t2'), 'UNAUTHENTICATED', "config file's stores");
      expect(proxy.requests).toEqual([]);
      expect(await read(configs, undefined, 's3n://data/t/file')).toBe('data');
      expect(await new Stores(configs).for().children('s3://data/t')).toHaveLength(1);
    });

    test('a public bucket is read without credentials', async () => {
      const Statement = [{ Effect: 'Allow', Principal: '*', Action: 's3:GetObject', Resource: 'arn:aws:s3:::open/*' }];
      const Policy = JSON.stringify({ Version: '2012-10-17', Statement });
      await minio.client.send(new PutBucketPolicyCommand({ Bucket: 'open', Policy }));
      const configs = [{ prefix: 's3://', endpoint: minio.endpoint, anonymous: true }];
      expect(await read(configs, undefined, 's3://open/t/file')).toBe('open');
      await expectFailure(read(configs), 'FORBIDDEN', 'refused a request without credentials');
    });
  });

  describe('vended access', () => {
    const own = () => [{ ...minio.stores(proxy.url)[0]!, keys: undefined }];

    test("what a vendor leaves out comes from the process, and its keys are for the vendor's callers alone", async () => {
      const vendor = vendorOf([
        { prefix: 's3', keys: WRONG },
        { prefix: 's3://data/t', keys: minio.keys },
      ]);
      const stores = new Stores(own());
      expect(String(await stores.for(vendor).read(FILE, 0, 4))).toBe('data');
      await expectFailure(stores.for().read(FILE, 0, 4), 'UNAUTHENTICATED', 'no AWS credentials');
    });

    test('keys that expire under many reads are renewed once', async () => {
      const vendor = vendorOf([{ prefix: 's3', keys: WRONG }], [{ prefix: 's3', keys: minio.keys }]);
      proxy.inject(({ headers }) =>
        headers['x-amz-security-token'] ? { status: 400, code: 'ExpiredToken' } : undefined,
      );
      const store = new Stores(own()).for(vendor);
      const reads = await Promise.all([0, 1, 2, 3].map((at) => store.read(FILE, at, 1)));
      expect(reads.join('')).toBe('data');
      expect(vendor.vend.mock.calls.map(([wasRefused]) => wasRefused)).toEqual([false, true]);
    });

    test('a second refusal names the store and the catalog', async () => {
      const vendor = vendorOf([{ prefix: 's3', keys: WRONG }]);
      const message = `the store at ${proxy.url} refused the credentials from the catalog prod`;
      await expectDiscreetFailure(read(own(), vendor), 'UNAUTHENTICATED', message);
      expect(proxy.requests).toHaveLength(2);
    });
  });
});

const openssl = (process.env.PATH ?? '')
  .split(delimiter)
  .map((folder) => join(folder, 'openssl'))
  .find(existsSync);

describeWithProgram('openssl', openssl, 'a store with an authority of its own', () => {
  test('is trusted only when that is given', async () => {
    const folder = stateFolder();
    const [keyFile, caFile] = [join(folder, 'key.pem'), join(folder, 'ca.pem')];
    const flags = 'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=store -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', [...flags.split(' '), '-keyout', keyFile, '-out', caFile], { stdio: 'ignore' });
    const server = createServer({ key: readFileSync(keyFile), cert: readFileSync(caFile) }, (_, response) =>
      response.end('data'),
    );
    onTestFinished(() => server.close().closeAllConnections());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const store = {
      prefix: 's3://',
      endpoint: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
      keys: WRONG,
    };

    await expectFailure(read([store]), 'UNAVAILABLE', 'cannot be trusted');
    await expectFailure(read([{ ...store, caFile: keyFile }]), 'INVALID_QUERY', `PEM certificates from ${keyFile}`);
    expect(await read([{ ...store, caFile }])).toBe('data');
    setVariables({ AWS_CA_BUNDLE: caFile });
    expect(await read([store])).toBe('data');
  });
});
