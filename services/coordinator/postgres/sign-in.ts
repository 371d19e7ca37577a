/** What a client says in its first message, and who it is. */
import { ANONYMOUS, type Principal } from '../../../lib/access/principal.js';
import { hasErrorCode, messageOf } from '../../../lib/errors.js';
import { foldName } from '../../../lib/sql/quote.js';
import { FatalError } from './errors.js';
import { PG_LIMITS } from './limits.js';
import type { Backend } from './session/backend.js';
import type { Incoming } from './wire/incoming.js';
import type { Replies } from './wire/replies.js';
import { readPassword } from './wire/requests.js';

/** A token is stored as a hash, so it has to be sent whole, and SCRAM cannot be used. Undefined if the client hangs up. */
export async function signIn(
  { authenticator }: Backend,
  incoming: Incoming,
  replies: Replies,
  signal: AbortSignal,
): Promise<Principal | undefined> {
  if (!authenticator.asksForTokens) {
    const principal = await authenticator.authenticate(undefined).catch(() => undefined);
    if (principal === ANONYMOUS) return principal;
  }
  replies.authentication('password');
  await replies.flush(signal);
  const frame = await incoming.next(true, PG_LIMITS.startupBytes);
  if (!frame) return undefined;
  const token = readPassword(frame).trim();
  if (!token) throw new FatalError('badPassword', 'This server asks for a token. Give it as the password.');
  return authenticator.authenticate(token).catch((error: unknown) => {
    throw hasErrorCode(error, 'UNAUTHENTICATED') ? new FatalError('badPassword', messageOf(error)) : error;
  });
}

/** The settings that a client connects with. The database is a catalog, and comes first, since schemas are found in it. */
export function settingsOf(parameters: ReadonlyMap<string, string>, catalogs: readonly string[]): Map<string, string> {
  const { user, database, options = '', replication = 'false', ...others } = Object.fromEntries(parameters);
  if (!/^(false|off|no|0)$/i.test(replication)) throw new FatalError('unsupported', 'Replication is not supported');
  const settings = new Map<string, string>();
  const catalog = catalogs.find((name) => foldName(name) === foldName(database ?? ''));
  if (catalog) settings.set('catalog', catalog);
  // These are what a client names when its user names none.
  else if (database && database !== user && database !== 'postgres')
    throw new FatalError('noDatabase', `There is no database ${database}. Name a catalog: ${catalogs.join(', ')}.`);
  const words = (options.match(/(?:\\.|[^\s\\])+/g) ?? []).map((word) => word.replace(/\\(.)/g, '$1'));
  for (const word of words.filter((it) => it !== '-c')) {
    const [, name, value = ''] = /^(?:-c|--)?([\w.-]+)=(.*)$/s.exec(word) ?? [];
    if (!name) throw new FatalError('syntax', `Give each of the options as -c name=value, and not as ${word}`);
    settings.set(foldName(name).replaceAll('-', '_'), value);
  }
  for (const [name, value] of Object.entries(others))
    if (!name.startsWith('_pq_.')) settings.set(foldName(name), value);
  return settings;
}
