import { NunatakError } from '../../../errors.js';
import type { RemoteCatalogConfig } from '../catalog.js';

export type Properties = Readonly<Record<string, string | undefined>>;

/** How to reach and log in to a catalog. Only the user decides these, and the server's configuration does not. */
export interface Settings {
  readonly name: string;
  /** It ends before `/v1`, with no slash. */
  readonly url: string;
  readonly properties: Properties;
  readonly tokenUrl: URL;
  readonly signs: boolean;
  readonly retries: number;
  readonly timeoutMs: number;
}

const AUTH_TYPES = ['none', 'oauth2', 'sigv4'];
const HEADER = 'header.';

/** No message repeats a value, which could be a secret in the wrong place. */
export function settingsOf({ name, url, properties: given = {} }: RemoteCatalogConfig): Settings {
  const properties: Properties = given;
  const refuse = (what: string, why: string): never => {
    throw new NunatakError('INVALID_QUERY', `The ${what} of the catalog ${name} ${why}`);
  };
  const parse = (what: string, text: string, base?: string): URL => {
    const parsed = URL.canParse(text, base) ? new URL(text, base) : undefined;
    if (!parsed || !/^https?:$/.test(parsed.protocol)) return refuse(what, 'must begin with http:// or https://');
    if (parsed.username || parsed.password) refuse(what, 'holds a password. Use the property token or credential.');
    return parsed;
  };
  const count = (key: string, fallback: number, least: number): number => {
    const value = Number(properties[key] ?? fallback);
    return Number.isInteger(value) && value >= least && value < 2 ** 31
      ? value
      : refuse(key, `must be a whole number from ${least}`);
  };

  const address = parse('URL', url);
  if (address.search) refuse('URL', 'has a query. Give the warehouse as a property.');
  const base = baseOf(address);
  const type = properties['rest.auth.type']?.toLowerCase();
  if (type !== undefined && !AUTH_TYPES.includes(type))
    refuse('rest.auth.type', `must be one of ${AUTH_TYPES.join(', ')}`);
  for (const [key, value] of Object.entries(given)) {
    const header = key === 'token' ? key : key.startsWith(HEADER) ? key.slice(HEADER.length) : undefined;
    if (header !== undefined && !isHeader(header, value))
      refuse(key, 'has a character that an HTTP header cannot hold');
  }
  return {
    name,
    url: base,
    properties,
    tokenUrl: parse('oauth2-server-uri', properties['oauth2-server-uri'] ?? 'v1/oauth/tokens', `${base}/`),
    signs: type === 'sigv4' || isTrue(properties['rest.sigv4-enabled']),
    retries: count('rest.client.max-retries', 4, 0),
    timeoutMs: count('rest.client.socket-timeout-ms', 30_000, 1),
  };
}

export function baseOf({ origin, pathname }: URL): string {
  return origin + pathname.replace(/\/+$/, '').replace(/\/v1$/, '');
}

export function isTrue(value: string | undefined): boolean {
  return value?.toLowerCase() === 'true';
}

function isHeader(name: string, value: string): boolean {
  return /^[\w!#$%&'*+.^`|~-]+$/.test(name) && /^[\t -~]*$/.test(value);
}

/** The `header.*` properties, with their names in lower case. */
export function headersOf(properties: Properties): Record<string, string> {
  return Object.fromEntries(
    Object.entries(properties).flatMap(([key, value = '']) => {
      const name = key.slice(HEADER.length).toLowerCase();
      return key.startsWith(HEADER) && isHeader(name, value) ? [[name, value]] : [];
    }),
  );
}

export function secretsOf(properties: Properties): string[] {
  const isSecret = (key: string): boolean =>
    key.startsWith(HEADER) ? !/access-delegation$/i.test(key) : /token$|credential$|secret|password|key-id$/i.test(key);
  const values = Object.entries(properties).flatMap(([key, value]) => (value && isSecret(key) ? [value] : []));
  return [...values, properties.credential?.replace(/^[^:]*:/, '') ?? ''];
}
