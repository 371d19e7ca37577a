import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const START_TIMEOUT_MS = 240_000;

/** Distinct loopback ports that were free a moment ago, for programs that cannot choose their own. */
export async function freePorts(count: number) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

export const daemonFolder = () => realpathSync(mkdtempSync(join(tmpdir(), 'nunatak-infra-')));

/** Runs a server in `folder` and waits until `check` stops failing. Stopping it deletes the folder. */
export async function startDaemon(folder: string, [program, ...args]: string[], check: () => Promise<unknown>) {
  const child = spawn(program!, args, {
    cwd: folder,
    env: { ...process.env, AWS_EC2_METADATA_DISABLED: 'true' },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (text) => (output = (output + text).slice(-4000)));
  let hasEnded = false;
  const ended = new Promise((resolve) => child.once('exit', resolve).once('error', resolve)).then(
    () => (hasEnded = true),
  );
  // Its data is thrown away, and a graceful stop takes up to half a minute.
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);
  const stop = async () => {
    process.off('exit', kill);
    kill();
    await ended;
    rmSync(folder, { recursive: true, force: true });
  };
  for (const deadline = Date.now() + START_TIMEOUT_MS; ; await sleep(250)) {
    try {
      await check();
      return { stop };
    } catch (cause) {
      if (!hasEnded && Date.now() < deadline) continue;
      await stop();
      throw new Error(`${program} did not start:\n${output}`, { cause });
    }
  }
}
