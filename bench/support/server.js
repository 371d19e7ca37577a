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

/** Starts the built program, with or without a lake. `pid` is that of the process that serves the API. */
export async function startServer(command, lake, env = {}) {
  const stateDir = await mkdtemp(join(tmpdir(), 'nunatak-bench-'));
  const flags = [...command, ...(lake ? ['--lake', lake] : []), '--port', '0', '--state-dir', stateDir];
  const child = spawn(process.execPath, [PROGRAM, ...flags], {
    stdio: ['ignore', 'ignore', 'pipe'],
    env: { ...process.env, AWS_EC2_METADATA_DISABLED: 'true', ...env },
  });
  const exited = once(child, 'close').then(() => rm(stateDir, { recursive: true, force: true }));
  const { url, pid } = await new Promise((resolve, reject) => {
    let last = '';
    const lines = createInterface(child.stderr).on('line', (line) => {
      last = line;
      const entry = line.startsWith('{') ? JSON.parse(line) : {};
      if (entry.msg !== 'listening' || !['all', 'coordinator'].includes(entry.role)) return;
      lines.close();
      child.stderr.resume();
      resolve(entry);
    });
    exited.then(() => reject(new Error(`nunatak ${command[0]} did not start: ${last}`)));
  });
  return {
    client: new NunatakClient(url),
    url,
    pid,
    stateDir,
    async stop() {
      child.kill();
      await exited;
    },
  };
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
