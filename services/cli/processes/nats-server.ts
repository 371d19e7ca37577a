import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { delimiter, join, resolve as absolute } from 'node:path';
import { createInterface } from 'node:readline';
import { NunatakError } from '../../../lib/errors.js';

const START_TIMEOUT_MS = 30_000;

/** Debian installs it in /usr/sbin, which is not on a user's PATH. */
function programFolders(): string[] {
  return [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin'].filter(Boolean);
}

export function findNatsServer(folders = programFolders()): string | undefined {
  const name = process.platform === 'win32' ? 'nats-server.exe' : 'nats-server';
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

export interface NatsServerOptions {
  /** Those of an earlier server, for its clients to find this one. */
  readonly port?: number;
  readonly token?: string;
  /** `name` is what clients call the server, and check its certificate against. */
  readonly tls?: { readonly certFile: string; readonly keyFile: string; readonly name: string };
  /** Where to look for the program. */
  readonly folders?: string[];
  readonly onSpawn?: (child: ChildProcess) => void;
}

export interface NatsServer {
  readonly url: string;
  readonly port: number;
  readonly token: string;
  readonly process: ChildProcess;
}

/** Starts a server with JetStream on a loopback port. Its URL holds a token, so other users of the machine stay out. */
export async function startNatsServer(
  dataDir: string,
  scratch: string,
  { port = -1, token = `t${randomBytes(24).toString('hex')}`, tls, folders, onSpawn }: NatsServerOptions = {},
): Promise<NatsServer> {
  const program = findNatsServer(folders);
  if (!program) {
    const advice =
      'Install it (apt install nats-server, or brew install nats-server), name a running one with --nats URL, or use nunatak serve.';
    throw new NunatakError('UNAVAILABLE', `nats-server is not on PATH. ${advice}`);
  }
  const config = join(scratch, 'nats.conf');
  const path = (file: string): string => JSON.stringify(absolute(file));
  const settings = [`authorization { token: "${token}" }\n`];
  if (tls) settings.push(`tls { cert_file: ${path(tls.certFile)}, key_file: ${path(tls.keyFile)}, timeout: 10 }\n`);
  await writeFile(config, settings, { mode: 0o600 });
  // In a group of its own, it outlasts a Ctrl-C for as long as the other roles need it to stop.
  const child = spawn(program, ['-c', config, '-a', '127.0.0.1', '-p', `${port}`, '-js', '-sd', dataDir], {
    stdio: ['ignore', 'ignore', 'pipe'],
    detached: true,
  });
  onSpawn?.(child);
  endWithThisProcess(child);
  const timer = setTimeout(() => child.kill('SIGKILL'), START_TIMEOUT_MS);
  let [bound, last] = ['', ''];
  try {
    return await new Promise((resolve, reject) => {
      child
        .on('error', reject)
        .on('close', () => reject(new NunatakError('UNAVAILABLE', `nats-server did not start: ${last}`)));
      createInterface(child.stderr).on('line', (line) => {
        last = line;
        bound = /Listening for client connections on \S+:(\d+)/.exec(line)?.[1] ?? bound;
        if (!line.includes('Server is ready')) return;
        const url = `${tls ? 'tls' : 'nats'}://${token}@${tls?.name ?? '127.0.0.1'}:${bound}`;
        resolve({ url, port: Number(bound), token, process: child });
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
