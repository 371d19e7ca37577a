/** AWS Signature Version 4, from its description and with none of the SDK's code. */
import { createHash, createHmac } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';

export interface Signed {
  method: string;
  /** The path and the query, as they are sent. */
  target: string;
  headers: IncomingHttpHeaders;
  body?: string;
}

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');
const escape = (text: string) =>
  [...Buffer.from(text)]
    .map((byte) => [String.fromCharCode(byte), `%${byte.toString(16).toUpperCase().padStart(2, '0')}`] as const)
    .map(([character, escaped]) => (/[\w.~-]/.test(character) ? character : escaped))
    .join('');

/** The Authorization header that signs these of a request's headers, for any service but S3. */
export function authorizationOf(
  { method, target, headers, body = '' }: Signed,
  names: string[],
  { accessKeyId, secretAccessKey }: { accessKeyId: string; secretAccessKey: string },
  region: string,
  service: string,
) {
  const [path = '', query = ''] = target.split('?');
  const pairs = query.split('&').filter(Boolean);
  const canonical = [
    method,
    path.split('/').map(escape).join('/'),
    pairs
      .map((pair) => pair.split('=').map(decodeURIComponent).map(escape).join('='))
      .sort()
      .join('&'),
    names.map((name) => `${name}:${String(headers[name]).trim()}\n`).join(''),
    names.join(';'),
    sha256(body),
  ];
  const time = String(headers['x-amz-date']);
  const scope = [time.slice(0, 8), region, service, 'aws4_request'];
  const text = ['AWS4-HMAC-SHA256', time, scope.join('/'), sha256(canonical.join('\n'))].join('\n');
  let signature: Buffer = Buffer.from(`AWS4${secretAccessKey}`);
  for (const part of [...scope, text]) signature = createHmac('sha256', signature).update(part).digest();
  return `AWS4-HMAC-SHA256 Credential=${accessKeyId}/${scope.join('/')}, SignedHeaders=${names.join(';')}, Signature=${signature.toString('hex')}`;
}
