import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { NunatakError } from '../../lib/errors.js';
import { Stores } from '../../lib/storage/stores.js';
import { checkLocations } from '../../lib/tables/check-locations.js';
import { catalogOf, storesOf } from './data-options.js';
import { defaultMemory, defaultMirrorBytes, Host, stopSignal } from './host.js';
import { lockFolder, markFolder } from './folder-lock.js';
import { startNatsServer } from './nats-server.js';
import type { Options } from './options.js';
import type { Role } from './roles.js';

const STOP_TIMEOUT_MS = 10_000;
const RESTART_DELAY_MS = 500;

/** The keys and values of a config file. */
type ChildConfig = Partial<Record<keyof Options | 'tables', unknown>>;

/** Runs every role in a process of its own, restarts one that dies, and stops them all when it is told to stop. */
export async function runCluster(options: Options): Promise<void> {
  const [catalog, stores] = [catalogOf(options), storesOf(options)];
  await checkLocations(catalog, new Stores(stores).for());
  const failure = new AbortController();
  const signal = AbortSignal.any([stopSignal(), failure.signal]);
  await Host.with(options, async (host) => {
    const nats = options.nats ?? (await addNatsServer(host, options, failure));
    if (options.nats !== undefined) await checkNats(host, nats);
    const start = async (role: Role, count: number, configOf: (index: number) => ChildConfig): Promise<string[]> => {
      const common = { host: '127.0.0.1', port: 0, nats, scratchDir: host.scratch, logLevel: options.logLevel };
      const children = Array.from(
        { length: count },
        (_, index) => new Child(host, role, { ...common, ...configOf(index) }, failure),
      );
      host.onStop(() => Promise.all(children.map((child) => child.stop())));
      return Promise.all(children.map((child) => child.start()));
    };
    const slots = options.slotsPerLeaf ?? Math.max(1, Math.floor(availableParallelism() / options.leaves));
    const memory = Math.floor((options.memory ?? defaultMemory()) / options.leaves);
    const mirrorSize = options.mirrorSize ?? (await defaultMirrorBytes(host.scratch, options.leaves));
    await Promise.all([
      start('shuffle', options.shuffles, () => ({ shuffleMemory: options.shuffleMemory })),
      start('leaf', options.leaves, () => ({ slots, memory, mirrorSize, stores })),
    ]);
    // Coordinators come last, so that a cluster that answers has all its slots.
    const urls = await start('coordinator', options.coordinators, (index) => ({
      ...catalog,
      stores,
      pathMap: Object.fromEntries(options.pathMap ?? []),
      metadataCacheSize: options.metadataCacheSize,
      resultSeconds: options.resultSeconds,
      host: options.host,
      port: options.port === 0 ? 0 : options.port + index,
    }));
    host.log.info(
      { role: 'cluster', url: urls[0], coordinators: urls, leaves: options.leaves, slots: slots * options.leaves },
      'listening',
    );
    if (!signal.aborted) await once(signal, 'abort');
    failure.signal.throwIfAborted();
  });
}

/** Says once what every role would otherwise say for itself. */
async function checkNats(host: Host, url: string): Promise<void> {
  const { NatsBus } = await import('../../lib/protocol/nats-bus.js');
  await (await NatsBus.connect(url, host.log)).close();
}

async function addNatsServer(host: Host, { stateDir }: Options, failure: AbortController): Promise<string> {
  // Two servers would corrupt one JetStream folder, so a second cluster on the same state keeps its records for its own life.
  const shared = resolve(stateDir, 'nats');
  const unlock = await lockFolder(shared);
  if (unlock) host.onStop(unlock);
  else host.log.warn(`another cluster is using ${shared}, so this one's job records will not outlive it`);
  const server = await startNatsServer(unlock ? shared : join(host.scratch, 'nats'), host.scratch);
  // If this process is killed, the server still has the folder until it has stopped too.
  if (unlock && server.process.pid) host.onStop(await markFolder(shared, server.process.pid));
  const onExit = (): void => failure.abort(new NunatakError('UNAVAILABLE', 'nats-server has stopped'));
  server.process.on('exit', onExit);
  host.onStop(() => stopProcess(server.process.off('exit', onExit)));
  return server.url;
}

class Child {
  private process: ChildProcess | undefined;
  private isStopping = false;

  constructor(
    private readonly host: Host,
    private readonly role: Role,
    private config: ChildConfig,
    private readonly failure: AbortController,
  ) {}

  /** Resolves to its URL once it listens. */
  async start(): Promise<string> {
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('NUNATAK_')));
    // Its config comes through a pipe, since it holds secrets and flags show in a list of processes.
    const child = fork(process.argv[1] ?? '', [this.role, '--config', '-'], {
      env,
      stdio: ['pipe', 'ignore', 'inherit', 'ipc'],
      detached: true,
    });
    child.stdin?.on('error', () => undefined).end(JSON.stringify(this.config));
    this.process = child;
    const url = await new Promise<string>((resolve, reject) => {
      child.once('message', (message: { url: string }) => resolve(message.url));
      child
        .on('error', reject)
        .once('exit', () => reject(new NunatakError('UNAVAILABLE', `The ${this.role} did not start`)));
    });
    // Clients know a coordinator by its port, so it keeps the one that it was first given.
    if (this.role === 'coordinator') this.config = { ...this.config, port: new URL(url).port || 80 };
    child.once(
      'exit',
      (code, signal) => void this.restart(signal ?? code).catch((error: unknown) => this.failure.abort(error)),
    );
    return url;
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    if (this.process) await stopProcess(this.process);
  }

  private async restart(status: string | number | null): Promise<void> {
    if (this.isStopping) return;
    this.host.log.warn({ role: 'cluster', status }, `restarting a ${this.role} that stopped`);
    await sleep(RESTART_DELAY_MS);
    if (!this.isStopping) await this.start();
  }
}

async function stopProcess(child: ChildProcess): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  const timer = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
  child.kill('SIGTERM');
  await once(child, 'exit');
  clearTimeout(timer);
}
