import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { NunatakClient } from 'nunatak';

const PROGRAM = fileURLToPath(new URL('../../bin/nunatak.js', import.meta.url));

export const SETUPS = {
  serve: ['serve'],
  cluster: ['cluster', '--leaves', '2', '--slots-per-leaf', '1'],
};

/** For a benchmark that counts the traffic of its own queries. */
export const NO_BACKGROUND = { NUNATAK_STATISTICS: 'manual' };

/**
 * Starts the built program, with or without a lake, and with no result cache. `pid` is that of the process that serves the API, and `listeners` grows
 * by the role, pid and url of each process that starts. `onLog` is given every line of the log.
 */
export async function startServer(command, lake, env = {}, onLog = () => undefined) {
  const stateDir = await mkdtemp(join(tmpdir(), 'nunatak-bench-'));
  const flags = [...command, ...(lake ? ['--lake', lake] : []), '--port', '0', '--state-dir', stateDir];
  const child = spawn(process.execPath, [PROGRAM, ...flags], {
    stdio: ['ignore', 'ignore', 'pipe'],
    env: { ...process.env, AWS_EC2_METADATA_DISABLED: 'true', NUNATAK_CACHED_RESULT_SIZE: '0', ...env },
  });
  const exited = once(child, 'close').then(() => rm(stateDir, { recursive: true, force: true }));
  const listeners = [];
  const { url, coordinators = [url] } = await new Promise((resolve, reject) => {
    let last = '';
    createInterface(child.stderr).on('line', (line) => {
      last = line;
      onLog(line);
      if (!line.includes('"msg":"listening"')) return;
      const entry = JSON.parse(line);
      listeners.push(entry);
      if (entry.pid === child.pid) resolve(entry);
    });
    exited.then(() => reject(new Error(`nunatak ${command[0]} did not start: ${last}`)));
  });
  return {
    client: new NunatakClient(url),
    url,
    urls: coordinators,
    pid: listeners.find((each) => each.url === url).pid,
    rootPid: child.pid,
    listeners,
    stateDir,
    async stop() {
      child.kill();
      await exited;
    },
  };
}

/** The sum over all of a metric's labels, or NaN when the process does not answer. */
export async function scrape(url, name) {
  const signal = AbortSignal.timeout(5000);
  const text = await fetch(`${url}/metrics`, { signal }).then(
    (reply) => reply.text(),
    () => '',
  );
  const values = text.split('\n').filter((line) => line.split(/[ {]/)[0] === name);
  return values.length > 0 ? values.reduce((total, line) => total + Number(line.split(' ').at(-1)), 0) : NaN;
}

/** Gives `work` a server that has done nothing yet, and stops it afterwards. */
export async function withServer(command, lake, work, env) {
  const server = await startServer(command, lake, env);
  try {
    return await work(server);
  } finally {
    await server.stop();
  }
}
