import { abortable } from '../../../basics/abortable.js';
import { NunatakError } from '../../../errors.js';
import { parseReply, tokenSchema } from './replies.js';
import { headersOf, type Settings } from './settings.js';
import type { Transport } from './transport.js';

/** A token is renewed when this much of its life has passed. */
const USED_SHARE = 0.8;

/** A catalog's bearer token: the one that was given, or those that OAuth2's client credentials flow gives. */
export class Tokens {
  private held: { readonly token: string; readonly renewAt: number } | undefined;
  private renewal: Promise<string> | undefined;

  constructor(
    private readonly settings: Settings,
    private readonly transport: Transport,
  ) {
    const { token } = settings.properties;
    this.held = token ? { token, renewAt: Infinity } : undefined;
  }

  /** Gives another than `refused` if it can. However many callers need a new one, it is asked for once. */
  async get(signal: AbortSignal | undefined, refused?: string): Promise<string | undefined> {
    const { credential } = this.settings.properties;
    const { held } = this;
    if (!credential || (held && held.token !== refused && Date.now() < held.renewAt)) return held?.token;
    this.renewal ??= this.renew(credential).finally(() => (this.renewal = undefined));
    return abortable(this.renewal, signal);
  }

  private async renew(credential: string): Promise<string> {
    const { name, url, tokenUrl, properties } = this.settings;
    const colon = credential.indexOf(':');
    const fields = {
      grant_type: 'client_credentials',
      client_id: credential.slice(0, Math.max(0, colon)),
      client_secret: credential.slice(colon + 1),
      scope: properties.scope ?? 'catalog',
      audience: properties.audience,
      resource: properties.resource,
    };
    const form = new URLSearchParams();
    for (const [key, value] of Object.entries(fields)) if (value) form.set(key, value);
    const headers = {
      accept: 'application/json',
      ...(tokenUrl.origin === new URL(url).origin && headersOf(properties)),
    };
    const server = `the OAuth2 server of the catalog ${name}`;
    const askedAt = Date.now();
    const reply = await this.transport.send({ url: tokenUrl, server, form, headers: () => Promise.resolve(headers) });
    if (reply.status !== 200) {
      const advice = 'Check the properties credential, scope and oauth2-server-uri.';
      throw new NunatakError(
        'FORBIDDEN',
        `The credential was refused by ${server} (${this.transport.explain(reply)}). ${advice}`,
      );
    }
    const { access_token: token, expires_in: seconds } = parseReply(tokenSchema, reply.text, server);
    this.held = { token, renewAt: askedAt + USED_SHARE * 1000 * (seconds || Infinity) };
    return token;
  }
}
