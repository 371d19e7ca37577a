/** Loaded only for a catalog that signs its requests. */
import { defaultProvider } from '@aws-sdk/credential-provider-node';
import { Sha256Node } from '@smithy/core/checksum';
import { SignatureV4 } from '@smithy/signature-v4';
import { abortable } from '../../../basics/abortable.js';
import { NunatakError } from '../../../errors.js';
import { defaultRegion } from '../../../storage/s3/s3-clients.js';
import type { Secrets } from './secrets.js';
import type { Settings } from './settings.js';
import type { Mutation } from './transport.js';

/** Gives all the headers of a request, which is a GET unless it is a `change`. */
export type Signer = (url: URL, headers: Record<string, string>, change?: Mutation) => Promise<Record<string, string>>;

export async function signerOf(
  { name, url: base, properties, timeoutMs }: Settings,
  secrets: Secrets,
): Promise<Signer> {
  const { 'rest.access-key-id': accessKeyId, 'rest.secret-access-key': secretAccessKey } = properties;
  const sessionToken = properties['rest.session-token'];
  const provide: () => Promise<{ accessKeyId: string; secretAccessKey: string; sessionToken?: string }> =
    accessKeyId && secretAccessKey
      ? () => Promise.resolve({ accessKeyId, secretAccessKey, sessionToken })
      : defaultProvider();
  const [, regionOfHost] = /\.([a-z]{2}(?:-[a-z]+)+-\d)\.amazonaws\.com/.exec(new URL(base).hostname) ?? [];
  const signer = new SignatureV4({
    service: properties['rest.signing-name'] ?? 'execute-api',
    region: properties['rest.signing-region'] ?? regionOfHost ?? (await defaultRegion()),
    sha256: Sha256Node,
    async credentials() {
      const keys = await abortable(provide(), AbortSignal.timeout(timeoutMs)).catch(() => {
        const advice = 'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.';
        throw new NunatakError(
          'FORBIDDEN',
          `No AWS credentials were found to sign requests to the catalog ${name}. ${advice}`,
        );
      });
      secrets.add(keys.accessKeyId, keys.secretAccessKey, keys.sessionToken);
      return keys;
    },
  });
  return async ({ protocol, hostname, host, pathname, searchParams }, { authorization, ...others }, change) => {
    // The signature takes the place of a bearer token, which servers then look for under this name.
    const headers = { ...others, host, ...(authorization && { 'original-authorization': authorization }) };
    const query = Object.fromEntries(searchParams);
    const signed = await signer.sign({ method: 'GET', ...change, protocol, hostname, path: pathname, query, headers });
    secrets.add(signed.headers.authorization?.split('Signature=')[1]);
    return signed.headers;
  };
}
