import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { nkeys } from 'nats';
import { onTestFinished } from 'vitest';
import { findNatsServer } from '../../services/cli/processes/nats-server.js';
import { stateFolder } from './warehouse.js';

interface Keys {
  getPublicKey(): string;
  getSeed(): Uint8Array;
  sign(bytes: Uint8Array): Uint8Array;
}

const UNLIMITED = { subs: -1, data: -1, payload: -1 };
const JETSTREAM = { mem_storage: -1, disk_storage: -1, streams: -1, consumer: -1 };

function jwt(issuer: Keys, subject: Keys, nats: object) {
  const body = { iat: 1, iss: issuer.getPublicKey(), sub: subject.getPublicKey() };
  const signed = [
    { typ: 'JWT', alg: 'ed25519-nkey' },
    { ...body, nats: { ...nats, version: 2 } },
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString('base64url')}`;
}

/** A real nats-server in operator mode, which lasts until the test ends. */
export async function startOperatorNats() {
  const folder = stateFolder();
  const operator: Keys = nkeys.createOperator();
  const [system, withJetStream, withoutJetStream, unknown] = [0, 1, 2, 3].map((): Keys => nkeys.createAccount());
  const accounts = { withJetStream, withoutJetStream, unknown };
  const preload = [system!, withJetStream!, withoutJetStream!].map((account) => {
    const limits = { ...UNLIMITED, conn: -1, ...(account === withJetStream && JETSTREAM) };
    return [account.getPublicKey(), jwt(operator, account, { type: 'account', limits })];
  });
  const config = {
    listen: '127.0.0.1:-1',
    jetstream: { store_dir: folder },
    operator: jwt(operator, operator, { type: 'operator' }),
    system_account: system!.getPublicKey(),
    resolver: 'MEMORY',
    resolver_preload: Object.fromEntries(preload),
  };
  writeFileSync(join(folder, 'nats.conf'), JSON.stringify(config, null, 1));
  const server = spawn(findNatsServer()!, ['-c', join(folder, 'nats.conf')], { stdio: ['ignore', 'ignore', 'pipe'] });
  const closed = once(server, 'close');
  onTestFinished(async () => void (server.kill('SIGKILL') && (await closed)));
  let log = '';
  await new Promise((resolve, reject) => {
    createInterface(server.stderr).on('line', (line) => /Server is ready/.test((log += `${line}\n`)) && resolve(log));
    void closed.then(() => reject(new Error(log)));
  });
  return {
    url: `nats://${/client connections on (\S+)/.exec(log)![1]}`,
    /** Writes a new user's `.creds` file, and returns its path. */
    creds(account: keyof typeof accounts, { seed, deny }: { seed?: string; deny?: string[] } = {}) {
      const user: Keys = nkeys.createUser();
      const token = jwt(accounts[account]!, user, { type: 'user', ...UNLIMITED, pub: { deny }, sub: { deny } });
      const block = (name: string, text: string) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n\n`;
      const path = join(folder, `${user.getPublicKey()}.creds`);
      writeFileSync(
        path,
        block('NATS USER JWT', token) + block('USER NKEY SEED', seed ?? `${Buffer.from(user.getSeed())}`),
      );
      return path;
    },
  };
}
