/** Where a server's tokens are kept: in its state folder, and in a NATS that is not the cluster's own. */
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { FileStore } from '../../../lib/state/file-store.js';
import type { StateStore } from '../../../lib/state/store.js';
import { Authenticator, type TokenStores } from '../../coordinator/access/authenticator.js';
import { TokenStore } from '../../coordinator/access/token-store.js';
import type { Options } from '../options/options.js';
import { secretOf } from '../options/secrets.js';
import type { Host } from './host.js';

export interface TokenSource {
  readonly stores: TokenStores;
  readonly closedMark: string;
}

const MARKS = 'asks-for-tokens';

export function tokensInFolder(stateDir: string): TokenSource {
  return {
    stores: [new TokenStore(new FileStore(join(stateDir, 'records')))],
    closedMark: join(stateDir, MARKS, 'folder'),
  };
}

/** The folder's count too, or whoever made a token there before starting the server would find it open. */
export function tokensInNats(state: StateStore, urls: string, stateDir: string): TokenSource {
  // One state folder may serve several clusters. Credentials can change, and are no part of a NATS's name.
  const servers = urls.split(',').map((url) => url.trim().replace(/^.*(@|:\/\/)|\/$/g, ''));
  const name = `nats-${createHash('sha256').update(servers.sort().join()).digest('hex').slice(0, 16)}`;
  return {
    stores: [new TokenStore(state), ...tokensInFolder(stateDir).stores],
    closedMark: join(stateDir, MARKS, name),
  };
}

export async function addAuthenticator(
  host: Host,
  options: Pick<Options, 'adminToken'>,
  { stores, closedMark }: TokenSource,
): Promise<Authenticator> {
  const adminToken = secretOf(options, 'adminToken');
  const authenticator = await Authenticator.start(stores, { log: host.log, adminToken, closedMark });
  host.onStop(() => authenticator.stop());
  return authenticator;
}
