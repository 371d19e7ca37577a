import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { NunatakClient } from '../../lib/client/client.js';

const BIN = fileURLToPath(new URL('../../bin/nunatak.js', import.meta.url));

export interface LogLine {
  msg: string;
  pid: number;
  role?: string;
  url?: string;
  queryId?: string;
  natsPid?: number;
  port?: number;
  pgPort?: number;
  coordinators?: string[];
}

/** Runs one of the built command line's servers on a free port, and collects its log. */
export function launch(command: string, stateDir: string, ...flags: string[]) {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('NUNATAK_')));
  const child = spawn(process.execPath, [BIN, command, '--port', '0', '--state-dir', stateDir, ...flags], {
    // As in `startWarehouse`. A flag comes before these.
    env: { ...env, NUNATAK_CACHED_RESULT_SIZE: '0', NUNATAK_STATISTICS: 'manual' },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const log: LogLine[] = [];
  /** Whatever it printed that is not a log line. */
  const text: string[] = [];
  const listening = new Promise<string | undefined>((resolve) => {
    child.once('close', () => resolve(undefined));
    createInterface(child.stderr).on('line', (line) => {
      if (!line.startsWith('{')) return void text.push(line);
      const entry: LogLine = JSON.parse(line);
      log.push(entry);
      if (entry.msg !== 'listening') return;
      // Each process writes its own log, so a cluster's line can come before those of the roles that it waited for.
      const heard = log.filter(({ msg }) => msg === 'listening');
      const own = heard.find(({ pid }) => pid === child.pid);
      const isHeard = (url: string) => heard.some((it) => it.role === 'coordinator' && it.url === url);
      if (own && (own.coordinators ?? []).every(isHeard)) resolve(own.url);
    });
  });
  // A cluster's roles share its standard error, so this waits for them too.
  const exitCode = once(child, 'close').then(([code]) => code as number | null);
  return {
    pid: child.pid!,
    log,
    text,
    exitCode,
    /** Its URL, unless it ends first. */
    listening,
    /** The processes that have listened in a role, oldest first. */
    listeners: (role: string) =>
      log.filter((line) => line.msg === 'listening' && line.role === role).map(({ pid, url }) => ({ pid, url: url! })),
    /** By default it does not drain. */
    stop(signal: NodeJS.Signals = 'SIGINT') {
      child.kill(signal);
      return exitCode;
    },
  };
}

/** Like `launch`, and waits until it listens. */
export async function startServer(command: string, stateDir: string, ...flags: string[]) {
  const server = launch(command, stateDir, ...flags);
  const url = await server.listening;
  if (!url) throw new Error(`${command} ended with ${await server.exitCode}: ${server.text.join('\n')}`);
  return { ...server, url, client: new NunatakClient(url) };
}

export type Server = Awaited<ReturnType<typeof startServer>>;

/** The sum over all of a metric's labels. */
export async function scrape(url: string, name: string) {
  const lines = (await (await fetch(`${url}/metrics`)).text()).split('\n');
  const values = lines.filter((line) => line.split(/[ {]/)[0] === name).map((line) => Number(line.split(' ').at(-1)));
  if (values.length === 0) throw new Error(`${url} has no metric ${name}`);
  return values.reduce((total, value) => total + value);
}
