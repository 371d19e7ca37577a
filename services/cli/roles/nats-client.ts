/** Turns the options about NATS into a connection, and judges whether that NATS is safe to use. */
import { credsAuthenticator } from 'nats';
import type { Logger } from 'pino';
import { Certificate, readAuthorities } from '../../../lib/access/certificate.js';
import { addressOf, isLoopback } from '../../../lib/access/loopback.js';
import { messageOf, NunatakError } from '../../../lib/errors.js';
import { NatsBus, type NatsOptions } from '../../../lib/protocol/nats-bus.js';
import type { Options } from '../options/options.js';
import { readTextFile } from '../options/text-file.js';

type Settings = Pick<Options, 'natsCreds' | 'natsCert' | 'natsKey' | 'tlsCa' | 'tlsCert' | 'tlsKey'>;

export async function connectBus(
  urls: string,
  { natsCreds, tlsCa, tlsCert, tlsKey, natsCert = tlsCert, natsKey = tlsKey }: Settings,
  log: Logger,
  wait: Pick<NatsOptions, 'waitMs' | 'signal'> = {},
): Promise<NatsBus> {
  if ((natsCert === undefined) !== (natsKey === undefined))
    throw new NunatakError('INVALID_QUERY', 'A certificate for NATS needs its key: give --nats-cert and --nats-key');
  const creds = natsCreds && (await readTextFile(natsCreds));
  if (creds !== undefined && !isCreds(creds))
    throw new NunatakError('INVALID_QUERY', `${natsCreds} is not a NATS .creds file, with a user's JWT and seed`);
  const connectSecurely = async (): Promise<NatsBus> => {
    const own = natsCert && natsKey ? await Certificate.read(natsCert, natsKey) : undefined;
    const tls = { ca: tlsCa && (await readAuthorities(tlsCa)), ...own?.pair };
    return NatsBus.connect(urls, log, { ...wait, creds, tls });
  };
  if (/(^|,)\s*tls:/i.test(urls)) return connectSecurely();
  // With nats:// the server chooses. The files cannot be given at once, since the client would then insist on TLS.
  return NatsBus.connect(urls, log, { ...wait, creds }).catch((error: unknown) => {
    if (tlsCa === undefined || !/certificate/i.test(messageOf(error))) throw error;
    return connectSecurely();
  });
}

function isCreds(text: string): boolean {
  try {
    // Signing finds a seed that is damaged.
    credsAuthenticator(Buffer.from(text))('nonce');
    return /-BEGIN NATS USER JWT-[^]*-BEGIN USER NKEY SEED-/.test(text);
  } catch {
    return false;
  }
}

/** By the server's own word: one that asks for nothing also lets in a client that brings credentials. */
export function asksForCredentials({ connection: { info } }: NatsBus): boolean {
  return info?.auth_required === true || info?.tls_verify === true;
}

/** Whoever can use NATS can make tokens and give tasks, so an open one undoes all other credentials. */
export async function checkNatsExposure(bus: NatsBus, { allowUnauthenticated }: Options, log?: Logger): Promise<void> {
  if (asksForCredentials(bus)) return;
  const server = bus.connection.getServer();
  const danger = `NATS at ${server} asks for no credentials, so anyone who can reach it can run tasks and make tokens`;
  const isNear = isLoopback(await addressOf(server.replace(/:\d+$/, '')));
  if (!isNear && !allowUnauthenticated) {
    const advice = 'Set up authentication in NATS, and give --nats nats://TOKEN@host:port or --nats-creds.';
    throw new NunatakError('FORBIDDEN', `${danger}. ${advice} To use it all the same, give --allow-unauthenticated.`);
  }
  if (!isNear || /^(0\.0\.0\.0|::)$/.test(bus.connection.info?.host ?? '')) log?.warn(danger);
}
