/** Tells the requests that a page on another origin has made a browser send. No page can set or drop these headers. */
import type { IncomingMessage } from 'node:http';

type Seen = Pick<IncomingMessage, 'method' | 'headers'>;

/**
 * Browsers send `Sec-Fetch-Site` only over TLS and to loopback. It holds behind any proxy, since the browser does the comparing.
 * A link that opens in a window of its own is let through: it changes nothing, and its page cannot read the reply.
 */
export function isCrossSiteFetch({ method, headers }: Seen): boolean {
  const site = headers['sec-fetch-site'];
  const isLink = method === 'GET' && headers['sec-fetch-dest'] === 'document';
  return site !== undefined && site !== 'same-origin' && site !== 'none' && !isLink;
}

/**
 * For a browser that sends no `Sec-Fetch-Site`. A proxy may have changed `Host`, so `X-Requested-With` also counts: another
 * origin can send it only after a preflight, which no route grants.
 */
export function hasForeignOrigin({ headers }: Seen): boolean {
  const { origin, host } = headers;
  if (origin === undefined || 'sec-fetch-site' in headers || 'x-requested-with' in headers) return false;
  const forwarded = headers['x-forwarded-host']?.toString().split(',')[0]?.trim();
  return !URL.canParse(origin) || ![host, forwarded].includes(new URL(origin).host);
}
