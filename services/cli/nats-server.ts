import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { NunatakError } from '../../lib/errors.js';

const START_TIMEOUT_MS = 30_000;

/** Debian installs it in /usr/sbin, which is not on a user's PATH. */
export function findNatsServer(): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin'].filter(Boolean);
  const name = process.platform === 'win32' ? 'nats-server.exe' : 'nats-server';
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

/** Starts a server with JetStream on a free loopback port. Its URL holds a token, so other users of the machine stay out. */
export async function startNatsServer(
  dataDir: string,
  scratch: string,
): Promise<{ url: string; process: ChildProcess }> {
  const program = findNatsServer();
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
