/** One cluster on real pods, from `helm install` to its deletion. Each test goes on from the one before. */
import { chmodSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import type { ClusterStatus } from '../../lib/protocol/cluster-status.js';
import type { Job } from '../../lib/protocol/job.js';
import { requireInstalled } from '../infra/installed.js';
import { panelQueries, variableQueries } from '../monitoring/panels.js';
import { makeCertificate } from '../support/certificates.js';
import { ENDLESS_SQL } from '../support/waiting.js';
import { temporaryFolder } from '../support/warehouse.js';
import { INVALID_SPECS } from './invalid-specs.js';
import { LAKE_KEYS, makeLake, plainClient } from './lake.js';
import { inTime, makeNamespace, nameOf, type Namespace } from './namespace.js';
import { describeWithNode, type KubernetesNode, startNode } from './node.js';
import { startPrometheus } from './prometheus.js';

const KINDS = 'all,endpointslices,controllerrevisions,secrets,configmaps,poddisruptionbudgets,networkpolicies,pvc';
/** Longer than the operator takes to look at a cluster again. */
const REVISIT_MS = 12_000;

describeWithNode('a QueryCluster', () => {
  const folder = temporaryFolder();
  let node: KubernetesNode, system: Namespace, home: Namespace;
  let cluster: ReturnType<Namespace['cluster']>, client: ReturnType<typeof plainClient>;
  let prometheus: Awaited<ReturnType<typeof startPrometheus>>;
  let firstJob: Job;

  const resource = (name: string, spec: object) => ({
    apiVersion: 'nunatak.dev/v1',
    kind: 'QueryCluster',
    metadata: { name },
    spec,
  });
  const helm = (verb: string, tag: string) =>
    node.helm(
      `${verb} nunatak charts/nunatak -n nunatak-system --set image.repository=localhost/nunatak,image.tag=${tag} --wait`.split(
        ' ',
      ),
    );
  const podNames = async (component?: string) => (await cluster.pods(component)).map(nameOf);
  const nodesOf = async (role: string) =>
    (await client.run(`FROM system.nodes WHERE role = '${role}'`)).result!.rows.length;
  const versions = async () => {
    const objects = await home.list('deployments,statefulsets,services,secrets,networkpolicies,queryclusters');
    return objects.map(({ kind, metadata }) => `${kind} ${metadata.name} ${metadata.resourceVersion}`);
  };

  beforeAll(async () => {
    node = await startNode();
    [system, home] = await Promise.all([makeNamespace(node, 'nunatak-system'), makeNamespace(node, 'warehouse')]);
    cluster = home.cluster('analytics');
    const lake = node.loadMinio().then((image) => makeLake(home, image, join(folder.path, 'sales')));
    await Promise.all([node.buildImage('one').then(() => helm('install', 'one')), lake]);
    prometheus = await startPrometheus(node, folder.path);
  });
  afterEach(async ({ task }) => {
    if (task.result?.state === 'fail') console.log(await system.describe(), await home.describe());
  });
  afterAll(async () => {
    await prometheus?.stop();
    for (const namespace of [system, home]) namespace?.close();
    await node?.stop();
    folder.remove();
  });

  test('says that its Secret is missing, and is ready and right once that is there', async () => {
    await home.kubectl('apply -f deploy/examples/small.yaml');
    const missing = { reason: 'SecretMissing', message: expect.stringMatching(/lake-keys.*spec\.stores\[0\]/) };
    await inTime(cluster.conditions).toMatchObject({ Ready: { status: 'False', ...missing } });
    await inTime(cluster.events).toContainEqual(expect.objectContaining({ type: 'Warning', ...missing }));
    await home.secret('lake-keys', LAKE_KEYS);
    await home.kubectl('wait --for condition=Ready --timeout 240s querycluster/analytics');
    client = plainClient(await home.service('analytics', 8080), await cluster.token());
    await cluster.settled();
    firstJob = await client.check(0);
    expect(firstJob.stats.stages.length).toBeGreaterThan(1);
    expect(await home.kubectl('get qc analytics --no-headers')).toMatch(/^analytics +True +Serving +2 +2 /);
  });

  test("serves PostgreSQL's clients through its Service, with a token as the password", async () => {
    const port = Number(new URL(await home.service('analytics', 5432)).port);
    const analyst = new pg.Client({ host: '127.0.0.1', port, user: 'admin', password: await cluster.token() });
    await analyst.connect();
    const answer = await analyst
      .query('SELECT (SELECT count(*) > 0 FROM sales) AS has_rows')
      .finally(() => analyst.end());
    expect(answer.rows).toEqual([{ has_rows: true }]);
  });

  test('is refused at apply when its spec is invalid, by the field at fault, and no example is', async () => {
    for (const [spec, fault, name = 'bad'] of INVALID_SPECS)
      await expect(home.apply(resource(name, spec), '--dry-run=server ')).rejects.toThrow(fault);
    await expect(cluster.patch({ nats: { replicas: 1 } })).rejects.toThrow(/spec\.nats\.replicas.*only grow/);
    const examples = readdirSync('deploy/examples').map((name) =>
      parse(readFileSync(join('deploy/examples', name), 'utf8')),
    );
    for (const { spec } of examples.filter(({ kind }) => kind === 'QueryCluster'))
      await home.apply(resource('example', spec), '--dry-run=server ');
  });

  test('follows kubectl scale from 2 slots to 6 and back', () =>
    client.during(async () => {
      for (const slots of [6, 2]) {
        await home.kubectl(`scale querycluster/analytics --replicas ${slots}`);
        await cluster.settled();
        expect(await cluster.status()).toMatchObject({ slots, readySlots: slots });
        expect([(await podNames('leaf')).length, await nodesOf('leaf')]).toEqual([slots / 2, slots / 2]);
      }
    }));

  test('scales shuffle and cache up and down, and keeps its results', () =>
    client.during(async () => {
      const leaves = await podNames('leaf');
      for (const [shuffle, cache] of [
        [3, 2],
        [1, 1],
      ]) {
        await cluster.patch({ shuffle: { replicas: shuffle }, cache: { replicas: cache } });
        await cluster.settled();
        expect([await nodesOf('shuffle'), await nodesOf('cache')]).toEqual([shuffle, cache]);
      }
      expect(await podNames('leaf')).toEqual(leaves);
      expect(await client.call(`/v1/queries/${firstJob.id}/result`)).toMatchObject({ rows: firstJob.result!.rows });
    }));

  test('outlives its only leaf, its leading coordinator and the operator', () =>
    client.during(async () => {
      const token = await cluster.token();
      const doomed = await podNames('leaf');
      for (const pod of await cluster.pods('coordinator')) {
        const status = await plainClient(await home.reach(pod.status.podIP, 8080), token).call<ClusterStatus>(
          '/v1/status',
        );
        if (status.isLeader) doomed.push(nameOf(pod));
      }
      expect(doomed).toHaveLength(2);
      await Promise.all([home.kubectl(`delete pod ${doomed.join(' ')}`), system.kubectl('rollout restart deployment')]);
      await system.kubectl('rollout status deployment');
      await cluster.settled();
    }));

  test('has its drift repaired', async () => {
    const pods = await podNames();
    await home.kubectl('delete service/analytics-nodes networkpolicy/analytics-nodes');
    await home.kubectl('label poddisruptionbudget/analytics-nats app.kubernetes.io/managed-by-');
    await home.kubectl('scale deployment/analytics-leaf --replicas 2');
    await inTime(async () => (await home.get('deployment/analytics-leaf')).spec.replicas).toBe(1);
    await home.kubectl('wait --for create --timeout 60s service/analytics-nodes networkpolicy/analytics-nodes');
    await inTime(() => home.list('poddisruptionbudgets -l app.kubernetes.io/managed-by')).toHaveLength(5);
    await cluster.settled();
    expect((await podNames()).filter((name) => !name.includes('leaf'))).toEqual(
      pods.filter((name) => !name.includes('leaf')),
    );
  });

  test('gives Prometheus data for every panel, and the alerts pass their tests', async () => {
    const variables = { namespace: 'warehouse', query_cluster: 'analytics', rateInterval: '5m' };
    const emptyOnes = async () => {
      const all = [...panelQueries(variables), ...variableQueries(variables)];
      const found = await Promise.all(all.map(({ expr }) => prometheus.query(expr)));
      return all.filter((_, index) => found[index]!.length === 0);
    };
    await inTime(() => client.check(1).then(emptyOnes)).toEqual([]);
    expect(await prometheus.query('ALERTS{alertstate="firing"}')).toEqual([]);
    await node.run(requireInstalled('promtool'), ['test', 'rules', 'test/monitoring/alerts.test.yaml']);
  });

  test('is not written to while nothing changes, nor by a new operator', async () => {
    await inTime(cluster.status).toMatchObject({ usedSlots: 0, queuedTasks: 0 });
    const before = await versions();
    await system.kubectl('delete pod --all');
    await system.kubectl('wait --for condition=Ready --timeout 120s pod --all');
    const [operator] = await system.list('pods');
    const url = await system.reach(operator!.status.podIP, 8080);
    const counts = async (name: string) =>
      [
        ...(await (await fetch(`${url}/metrics`)).text()).matchAll(
          new RegExp(`^nunatak_operator_${name}.* (\\d+)$`, 'gm'),
        ),
      ].map(([, count]) => Number(count));
    await inTime(async () => (await counts('reconciles_total{outcome="ok"}'))[0]).toBeGreaterThan(0);
    await sleep(REVISIT_MS);
    expect(await counts('writes_total')).toEqual([0]);
    expect(await versions()).toEqual(before);
  });

  test('rolls every pod at helm upgrade, takes volumes, and keeps its tokens and history', async () => {
    const { token } = await client.call<{ token: string }>('/v1/tokens', { user: 'ana' });
    for (const number of [0, 1, 2, 3]) {
      const path = join(folder.path, `volume${number}`);
      mkdirSync(path);
      chmodSync(path, 0o777);
      const spec = { capacity: { storage: '1Gi' }, accessModes: ['ReadWriteOnce'], hostPath: { path } };
      await home.apply({ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: `volume${number}` }, spec });
    }
    await client.during(async () => {
      await node.buildImage('two').then(() => helm('upgrade', 'two'));
      await inTime(
        async () => (await home.get('statefulset/analytics-nats')).spec.template.spec.containers[0].image,
      ).toMatch(/two$/);
      await cluster.patch({ nats: { size: '1Gi' }, cache: { size: '1Gi', keepVolumes: true } });
      await inTime(cluster.conditions).toMatchObject({ Durable: { status: 'True' } });
      await cluster.settled();
    });
    const images = (await cluster.pods()).map(({ spec }) => spec.containers[0].image);
    expect(new Set(images)).toEqual(new Set(['localhost/nunatak:two']));
    expect((await home.list('pvc')).map(({ status }) => status.phase)).toEqual(Array(4).fill('Bound'));
    await plainClient(await home.service('analytics', 8080), token).check(2);
    expect(await client.call(`/v1/queries/${firstJob.id}`)).toMatchObject({ state: 'succeeded' });
  });

  test('scales to zero when idle, wakes for a query, and grows with its queue', async () => {
    await cluster.patch({ slots: 0, autoscaling: { maxSlots: 4, scaleDownAfterSeconds: 5 } });
    await expect(home.kubectl('scale querycluster/analytics --replicas 5')).rejects.toThrow(
      'spec.autoscaling.maxSlots',
    );
    await inTime(() => podNames('leaf')).toEqual([]);
    expect(await cluster.conditions()).toMatchObject({ Ready: { status: 'True' } });
    await client.check(3);
    const jobs = await Promise.all(
      [1, 2, 3, 4].map(() => client.call<Job>('/v1/queries?wait=0', { sql: ENDLESS_SQL })),
    );
    await inTime(cluster.status).toMatchObject({ slots: 4, readySlots: 4 });
    for (const { id } of jobs) await client.run(`CANCEL QUERY '${id}'`);
    await inTime(cluster.status).toMatchObject({ slots: 0 });
  });

  test('is not held up by another, which has TLS and says that its lake is unreachable until its Secret is mended', async () => {
    const other = home.cluster('other');
    const { cert, key } = makeCertificate(folder.path, 'other', makeCertificate(folder.path, 'issuer'));
    await home.secret('other-tls', { 'tls.crt': readFileSync(cert, 'utf8'), 'tls.key': readFileSync(key, 'utf8') });
    await home.secret('other-keys', { ...LAKE_KEYS, AWS_SECRET_ACCESS_KEY: 'wrong' });
    await home.apply(
      resource('other', {
        lake: 's3://lake/warehouse',
        stores: [{ prefix: 's3://', endpoint: 'http://minio:9000', secretName: 'other-keys' }],
        slots: 0,
        autoscaling: { maxSlots: 1 },
        coordinator: { replicas: 1, tlsSecretName: 'other-tls', drainSeconds: 0 },
        shuffle: { replicas: 1 },
        cache: { replicas: 0 },
        nats: { replicas: 1 },
      }),
    );
    const unreachable = { reason: 'LakeUnreachable', message: expect.stringContaining('s3://lake/warehouse') };
    await inTime(other.conditions).toMatchObject({ Ready: { status: 'False', ...unreachable } });
    expect(await other.events()).toContainEqual(expect.objectContaining({ type: 'Warning', ...unreachable }));
    const unaffected = (await other.pods('shuffle')).map(nameOf);
    await home.secret('other-keys', LAKE_KEYS);
    await client.check(4);
    await inTime(other.conditions).toMatchObject({ Ready: { status: 'True' } });
    expect((await other.pods('shuffle')).map(nameOf)).toEqual(unaffected);
    await inTime(() => prometheus.query('nunatak_leader{query_cluster="other"}')).not.toEqual([]);
  });

  test('leaves nothing behind but the volumes that it was told to keep, and the lake', async () => {
    await home.kubectl('delete queryclusters --all');
    const left = async () =>
      (await home.list(KINDS))
        .map(({ kind, metadata }) => `${kind} ${metadata.name}`)
        .filter((id) => !/ (minio|kube-root)/.test(id));
    await inTime(left).toEqual([
      'Secret lake-keys',
      'Secret other-keys',
      'Secret other-tls',
      'PersistentVolumeClaim data-analytics-cache-0',
    ]);
    expect(await home.kubectl('exec minio -- ls /data/lake/warehouse/sales/data')).toMatch(/(.+\.parquet\n){4}/);
  });
});
