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

/** Starts the built program. `pid` is that of the process that serves the API. */
export async function startServer(command, lake) {
  const stateDir = await mkdtemp(join(tmpdir(), 'nunatak-bench-'));
  const flags = [...command, '--lake', lake, '--port', '0', '--state-dir', stateDir];
  const child = spawn(process.execPath, [PROGRAM, ...flags], { stdio: ['ignore', 'ignore', 'pipe'] });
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
    pid,
    async stop() {
      child.kill();
      await exited;
    },
  };
}
