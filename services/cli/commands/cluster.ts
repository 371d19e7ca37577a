import { type ChildProcess, fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import { abortable } from '../../../lib/basics/abortable.js';
import { sum } from '../../../lib/basics/collections.js';
import { NunatakError } from '../../../lib/errors.js';
import { isRemote } from '../../../lib/storage/locations.js';
import { Stores } from '../../../lib/storage/stores.js';
import type { CatalogConfig } from '../../../lib/tables/catalogs/catalog.js';
import { checkLocations } from '../../../lib/tables/check-locations.js';
import { catalogOf, storesOf } from '../options/data-options.js';
import type { Options } from '../options/options.js';
import { secretOf } from '../options/secrets.js';
import { leavesOfPools, poolsWithSlots, shareMachine, sharingOf } from '../options/sharing-options.js';
import { lockFolder, markFolder } from '../processes/folder-lock.js';
import { type InnerTls, innerTlsOf } from '../processes/inner-tls.js';
import { type NatsServerOptions, startNatsServer } from '../processes/nats-server.js';
import { stopSignal } from '../processes/stop-signals.js';
import { type Launch, Supervised } from '../processes/supervised.js';
import { cacheFolderOf } from '../roles/caches.js';
import { defaultCacheDisk, Host, threadsFor } from '../roles/host.js';
import { checkExposure, type Listener, listenerOf } from '../roles/listener.js';
import type { Role } from '../roles/roles.js';
import { addAuthenticator, tokensInFolder, tokensInNats, type TokenSource } from '../roles/token-source.js';

const MOST_LEAVES = 256;

/** The keys and values of a config file. */
type ChildConfig = Partial<Record<keyof Options | 'tables', unknown>>;

/** Runs every role in a process of its own, restarts one that ends, and stops them all when it is told to stop. */
export async function runCluster(options: Options): Promise<void> {
  const [catalog, stores, listener] = [catalogOf(options), storesOf(options), await listenerOf(options)];
  const clusterSecret = secretOf(options, 'clusterSecret') ?? randomBytes(32).toString('hex');
  const slots = options.slotsPerLeaf ?? Math.max(1, Math.floor(availableParallelism() / options.leaves));
  const sizes = [
    ...Array.from({ length: options.leaves }, () => ({ slots })),
    ...leavesOfPools(options.pools ?? [], slots),
  ];
  if (sizes.length > MOST_LEAVES) {
    const message = `The pools' slots would take more than ${MOST_LEAVES} leaves in all. Lower them, or raise --slots-per-leaf.`;
    throw new NunatakError('LIMIT_EXCEEDED', message);
  }
  await checkLocations(catalog, new Stores(stores).for());
  const signal = stopSignal();
  await Host.with(options, async (host) => {
    await checkAccess(host, options, listener);
    const tls = listener.certificate && (await innerTlsOf(listener.certificate, options.tlsCa, host.log));
    const hasOwnNats = options.nats === undefined;
    const { natsCreds, natsCert = options.tlsCert, natsKey = options.tlsKey } = options;
    const caches = options.caches ?? (hasRemoteTables(catalog) ? 1 : 0);
    const { cacheMemory, cachePolicy, mirrorSize } = options;
    const cacheDisk =
      options.cacheDisk ?? Math.max(mirrorSize ?? 0, await defaultCacheDisk(host.scratch, sizes.length + caches));
    const common: ChildConfig = {
      cacheMemory,
      cacheDisk,
      host: '127.0.0.1',
      port: 0,
      nats: options.nats ?? (await addNatsServer(host, options, tls)),
      ...(!hasOwnNats && { natsCreds, natsCert, natsKey }),
      stateDir: options.stateDir,
      scratchDir: host.scratch,
      logLevel: options.logLevel,
      drainSeconds: options.drainSeconds,
      allowUnauthenticated: options.allowUnauthenticated,
      tlsCa: tls?.caFile ?? options.tlsCa,
      ...(tls && { tlsCert: options.tlsCert, tlsKey: options.tlsKey }),
    };
    const start = (role: Role, configs: ChildConfig[]): Promise<string[]> => {
      const children = configs.map((it) => new Supervised(role, host.log, launchRole(role, { ...common, ...it })));
      host.onStop(() => Promise.all(children.map((child) => child.stop())));
      return abortable(Promise.all(children.map((child) => child.start())), signal);
    };
    const leaves = shareMachine(sizes, options);
    const shuffle = { shuffleMemory: options.shuffleMemory, clusterSecret, advertise: tls?.name };
    await Promise.all([
      start('shuffle', Array<ChildConfig>(options.shuffles).fill(shuffle)),
      start(
        'leaf',
        leaves.map((leaf) => ({ ...leaf, mirrorSize, stores })),
      ),
      start(
        'cache',
        Array.from({ length: caches }, (_, index) => ({
          cacheDir: join(cacheFolderOf(options), `node-${index + 1}`),
          cachePolicy,
          stores,
          clusterSecret,
          advertise: tls?.name,
        })),
      ),
    ]);
    const coordinator: ChildConfig = {
      drainSeconds: undefined,
      ...catalog,
      ...sharingOf(options),
      // With its own NATS, the cluster has the tokens of `nunatak serve`, which can be managed while nothing runs.
      ...(hasOwnNats && { pools: poolsWithSlots(options, host.log), tokenDir: options.stateDir }),
      stores,
      pathMap: Object.fromEntries(options.pathMap ?? []),
      metadataCacheSize: options.metadataCacheSize,
      resultSeconds: options.resultSeconds,
      cachedResultSize: options.cachedResultSize,
      statistics: options.statistics,
      clusterSecret,
      adminToken: secretOf(options, 'adminToken'),
      host: options.host,
      tlsCert: options.tlsCert,
      tlsKey: options.tlsKey,
    };
    const ports = Array.from({ length: options.coordinators }, (_, index) => ({
      port: options.port && options.port + index,
      pgPort: options.pgPort && options.pgPort + index,
    }));
    // Coordinators come last, so that a cluster that answers has all its slots.
    const urls = await start(
      'coordinator',
      ports.map((own) => ({ ...coordinator, ...own })),
    );
    const size = { leaves: leaves.length, slots: sum(leaves, (leaf) => leaf.slots) };
    host.log.info({ role: 'cluster', url: urls[0], coordinators: urls, ...size }, 'listening');
    if (!signal.aborted) await once(signal, 'abort');
  });
}

function hasRemoteTables({ lake, tables, catalogs = [] }: CatalogConfig): boolean {
  return catalogs.length > 0 || [lake ?? '', ...tables.map(({ location }) => location)].some(isRemote);
}

/** Refuses once, and before anything is started, what each role would otherwise refuse for itself. */
async function checkAccess(host: Host, options: Options, listener: Listener): Promise<void> {
  const check = async (tokens: TokenSource): Promise<void> => {
    const authenticator = await addAuthenticator(host, options, tokens);
    await authenticator.stop();
    checkExposure(listener, 'tokens', authenticator.asksForTokens);
  };
  const { nats, stateDir } = options;
  if (nats === undefined) return check(tokensInFolder(stateDir));
  const { checkNatsExposure, connectBus } = await import('../roles/nats-client.js');
  const { JetStreamStore } = await import('../../../lib/state/jetstream-store.js');
  const bus = await connectBus(nats, options, host.log);
  try {
    await checkNatsExposure(bus, options);
    await check(tokensInNats(await JetStreamStore.open(bus.connection), nats, stateDir));
  } finally {
    await bus.close();
  }
}

async function addNatsServer(host: Host, { stateDir }: Options, tls: InnerTls | undefined): Promise<string> {
  // Two servers would corrupt one JetStream folder, so a second cluster on the same state keeps its records for its own life.
  const shared = resolve(stateDir, 'nats');
  const unlock = await lockFolder(shared);
  if (unlock) host.onStop(unlock);
  else host.log.warn(`another cluster is using ${shared}, so this one's job records will not outlive it`);
  const folder = unlock ? shared : join(host.scratch, 'nats');
  let same: NatsServerOptions = { tls: tls && { ...tls.certificate, name: tls.name } };
  let [running, unmark]: [ChildProcess?, (() => Promise<void>)?] = [];
  const server = new Supervised('nats-server', host.log, async (onSpawn) => {
    const { url, port, token, process: child } = await startNatsServer(folder, host.scratch, { ...same, onSpawn });
    [same, running] = [{ ...same, port, token }, child];
    await unmark?.();
    // If this process is killed, the server still has the folder until it has stopped too.
    if (child.pid) unmark = await markFolder(folder, child.pid);
    host.log.info({ role: 'nats', natsPid: child.pid, port }, 'started nats-server');
    return url;
  });
  host.onStop(() => server.stop().then(() => unmark?.()));
  if (tls) host.onStop(tls.certificate.watch(host.log, () => running?.kill('SIGHUP')));
  return server.start();
}

/** Resolves to the role's URL. */
function launchRole(role: Role, config: ChildConfig): Launch<string> {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('NUNATAK_')));
  env.UV_THREADPOOL_SIZE = `${Math.max(Number(env.UV_THREADPOOL_SIZE) || 0, threadsFor(Number(config.slots ?? 0)))}`;
  return async (watch) => {
    // Its config comes through a pipe, since it holds secrets and flags show in a list of processes.
    const child = fork(process.argv[1] ?? '', [role, '--config', '-'], {
      env,
      stdio: ['pipe', 'ignore', 'inherit', 'ipc'],
      detached: true,
    });
    watch(child);
    child.stdin?.on('error', () => undefined).end(JSON.stringify(config));
    const { url, pgPort } = await new Promise<{ url: string; pgPort?: number }>((resolve, reject) => {
      child.once('message', resolve);
      child
        .on('error', reject)
        .once('exit', () => reject(new NunatakError('UNAVAILABLE', `The ${role} did not start`)));
    });
    // Clients know a coordinator by its ports, so it keeps those that it was first given.
    if (role === 'coordinator') Object.assign(config, { port: config.port || new URL(url).port, pgPort });
    return url;
  };
}
