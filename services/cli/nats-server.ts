import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { NunatakError } from '../../lib/errors.js';

const START_TIMEOUT_MS = 30_000;

/** Debian installs it in /usr/sbin, which is not on a user's PATH. */
function programFolders(): string[] {
  return [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin'].filter(Boolean);
}

export function findNatsServer(folders = programFolders()): string | undefined {
  const name = process.platform === 'win32' ? 'nats-server.exe' : 'nats-server';
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

/** Starts a server with JetStream on a free loopback port. Its URL holds a token, so other users of the machine stay out. */
export async function startNatsServer(
  dataDir: string,
  scratch: string,
  folders = programFolders(),
): Promise<{ url: string; process: ChildProcess }> {
  const program = findNatsServer(folders);
  if (!program) {
    const advice =
      'Install it (apt install nats-server, or brew install nats-server), name a running one with --nats URL, or use nunatak serve.';
    throw new NunatakError('UNAVAILABLE', `nats-server is not on PATH. ${advice}`);
  }
  const token = `t${randomBytes(24).toString('hex')}`;
  const config = join(scratch, 'nats.conf');
  await writeFile(config, `authorization { token: "${token}" }\n`, { mode: 0o600 });
  // In a group of its own, it outlasts a Ctrl-C for as long as the other roles need it to stop.
  const child = spawn(program, ['-c', config, '-a', '127.0.0.1', '-p', '-1', '-js', '-sd', dataDir], {
    stdio: ['ignore', 'ignore', 'pipe'],
    detached: true,
  });
  endWithThisProcess(child);
  const timer = setTimeout(() => child.kill(), START_TIMEOUT_MS);
  let [address, last] = ['', ''];
  try {
    return await new Promise((resolve, reject) => {
      child
        .on('error', reject)
        .on('close', () => reject(new NunatakError('UNAVAILABLE', `nats-server did not start: ${last}`)));
      createInterface(child.stderr).on('line', (line) => {
        last = line;
        address = /Listening for client connections on (\S+)/.exec(line)?.[1] ?? address;
        if (line.includes('Server is ready')) resolve({ url: `nats://${token}@${address}`, process: child });
      });
    });
  } finally {
    clearTimeout(timer);
  }
}

/**
 * nats-server does not notice that its parent was killed, and would keep its folder from every later cluster. A shell
 * waits on a pipe from this process, which closes however this process ends. Where there is no shell, it lives on.
 */
function endWithThisProcess(server: ChildProcess): void {
  if (server.pid === undefined) return;
  const watcher = spawn('/bin/sh', ['-c', 'read -r _; kill "$0"', `${server.pid}`], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  }).on('error', () => undefined);
  server.once('exit', () => watcher.kill('SIGKILL'));
}
