/** `nunatak token create`, `list` and `revoke`. */
import { resolve } from 'node:path';
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { LEVELS } from '../../../lib/access/principal.js';
import { parseTarget, printTarget } from '../../../lib/access/rights.js';
import {
  idOfToken,
  newTokenSchema,
  type TokenApi,
  type TokenInfo,
  tokenInfoSchema,
  tokenListSchema,
  tokenRequestSchema,
  TOKENS_FRESH_MS,
} from '../../../lib/access/tokens.js';
import { NunatakClient } from '../../../lib/client/client.js';
import { NunatakError } from '../../../lib/errors.js';
import { markClosed } from '../../coordinator/access/authenticator.js';
import { TokenStore } from '../../coordinator/access/token-store.js';
import type { Options } from '../options/options.js';
import { tell, writeOutput } from '../output/output.js';
import { renderJson, renderTable } from '../output/render.js';
import { stopSignal } from '../processes/stop-signals.js';
import { tokensInFolder } from '../roles/token-source.js';
import { clientOptionsOf } from './warehouse.js';

const LISTED = ['id', 'user', 'reservation', 'rights', 'createdAt', 'expiresAt'] as const;

/** Standard output gets the token alone, so that a script can take it. */
export async function createToken(options: Options): Promise<void> {
  const { user, reservation, expiresIn: expiresInSeconds } = options;
  if (user === undefined) throw new NunatakError('INVALID_QUERY', 'Say whose token it is, with --user NAME');
  const rights = LEVELS.flatMap((level) => (options[level] ?? []).map((name) => ({ level, on: parseTarget(name) })));
  const request = tokenRequestSchema.safeParse({
    user,
    reservation,
    expiresInSeconds,
    ...(rights.length > 0 && { rights }),
  });
  if (!request.success) {
    const faults = request.error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`);
    throw new NunatakError('INVALID_QUERY', faults.join('; '));
  }
  await withTokens(options, async (api, place, signal) => {
    const isFirst = (await api.list()).length === 0;
    const created = await api.create(request.data);
    // A record that a loss of power has emptied must not read as a folder that never had a token.
    if (options.server === undefined && options.nats === undefined)
      await markClosed(tokensInFolder(options.stateDir).closedMark);
    await writeOutput(undefined, Readable.from(`${created.token}\n`), signal);
    const end = created.expiresAt ? `until ${created.expiresAt}` : 'until it is revoked';
    tell(
      `Created the token ${created.id} for ${user} ${place}: ${rightsOf(created) || 'no rights'}, ${end}. It is not shown again.`,
    );
    const bare = LEVELS.flatMap((level) => options[level] ?? []).find(
      (name) => !name.includes('.') && parseTarget(name).length === 3,
    );
    if (bare) tell(`${bare} is taken for a table. A schema is written '${bare}.*'.`);
    // A server that is running open has closed by the time that a script goes on.
    if (isFirst) await sleep(TOKENS_FRESH_MS);
  });
}

export async function listTokens(options: Options): Promise<void> {
  const { format = 'table' } = options;
  if (format !== 'table' && format !== 'json' && format !== 'jsonl')
    throw new NunatakError('UNSUPPORTED', 'Tokens are listed with --format table, json or jsonl');
  await withTokens(options, async (api, _place, signal) => {
    const rows = (await api.list()).map((token) =>
      LISTED.map((name) => (name === 'rights' ? rightsOf(token) : token[name])),
    );
    const columns = LISTED.map((name) => ({ name, type: 'VARCHAR' }));
    const text =
      format === 'table'
        ? renderTable(columns, Readable.from([rows]))
        : renderJson(columns, Readable.from([rows]), format === 'jsonl');
    await writeOutput(undefined, text, signal);
  });
}

/** Takes a token's id, or the token itself. */
export async function revokeToken(options: Options, id = ''): Promise<void> {
  const wanted = idOfToken(id.trim()) ?? id.trim();
  if (!/^[0-9a-f]{12}$/.test(wanted))
    throw new NunatakError('NOT_FOUND', "That is not a token's id, which is 12 hex digits. See: nunatak token list");
  await withTokens(options, async (api, place) => {
    const revoked = await api.revoke(wanted);
    tell(`Revoked the token ${revoked.id} of ${revoked.user} ${place}`);
  });
}

async function withTokens(
  options: Options,
  work: (api: TokenApi, place: string, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const { server, nats, stateDir } = options;
  const signal = stopSignal();
  if (server !== undefined) return work(await tokensOnServer(server, options, signal), 'on the server', signal);
  if (nats === undefined) return work(tokensInFolder(stateDir).stores[0], `in ${resolve(stateDir)}`, signal);
  const { connectBus } = await import('../roles/nats-client.js');
  const { JetStreamStore } = await import('../../../lib/state/jetstream-store.js');
  const bus = await connectBus(nats, options, pino({ level: 'silent' }));
  try {
    const state = await JetStreamStore.open(bus.connection, { signal });
    await work(new TokenStore(state), 'in NATS', signal);
  } finally {
    await bus.close();
  }
}

async function tokensOnServer(urls: string, options: Options, signal: AbortSignal): Promise<TokenApi> {
  const client = new NunatakClient(urls, await clientOptionsOf(options, signal));
  return {
    create: (request) => client.request(newTokenSchema, 'POST', 'v1/tokens', request),
    list: async () => (await client.request(tokenListSchema, 'GET', 'v1/tokens')).tokens,
    revoke: (id) => client.request(tokenInfoSchema, 'DELETE', `v1/tokens/${encodeURIComponent(id)}`),
  };
}

function rightsOf({ rights }: TokenInfo): string {
  return rights.map(({ level, on }) => `${level} ${printTarget(on)}`).join(', ');
}
