/** Finds how the processes of `nunatak cluster`, which meet on loopback, can check the certificate that it was given. */
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { checkServerIdentity, connect, createServer, type PeerCertificate } from 'node:tls';
import type { Logger } from 'pino';
import { type Certificate, type KeyPair, readAuthorities } from '../../../lib/access/certificate.js';
import { messageOf, NunatakError } from '../../../lib/errors.js';

const HANDSHAKE_MS = 10_000;

export interface InnerTls {
  readonly certificate: Certificate;
  readonly caFile: string;
  /** A name of the loopback address that the certificate is valid for. */
  readonly name: string;
}

/** Undefined when they cannot, as with a certificate for a public name alone. They then talk without TLS. */
export async function innerTlsOf(
  certificate: Certificate,
  tlsCa: string | undefined,
  log: Logger,
): Promise<InnerTls | undefined> {
  const { certFile, pair } = certificate;
  const caFile = tlsCa ?? certFile;
  const ca = await readAuthorities(caFile);
  const peer = await handshake(pair, ca).catch((error: unknown) => {
    if (tlsCa === undefined) return undefined;
    throw new NunatakError('INVALID_QUERY', `The CA file ${tlsCa} does not vouch for ${certFile}: ${messageOf(error)}`);
  });
  const name = peer && ['127.0.0.1', 'localhost'].find((it) => !checkServerIdentity(it, peer));
  if (name) return { certificate, caFile, name };
  const why = peer ? `${certFile} is not valid for 127.0.0.1 or localhost` : `no --tls-ca says who signed ${certFile}`;
  log.warn(`only coordinators serve TLS, and the other processes meet on loopback without it: ${why}`);
  return undefined;
}

/** Node has no other way to verify a chain. */
async function handshake(pair: KeyPair, ca: string): Promise<PeerCertificate> {
  const server = createServer(pair, (socket) => socket.on('error', () => undefined).end()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  const socket = connect({ host: '127.0.0.1', port, ca, checkServerIdentity: () => undefined });
  try {
    await once(socket, 'secureConnect', { signal: AbortSignal.timeout(HANDSHAKE_MS) });
    return socket.getPeerCertificate();
  } finally {
    socket.destroy();
    server.close();
  }
}
