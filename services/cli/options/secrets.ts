import { readFileSync } from 'node:fs';
import { messageOf, NunatakError } from '../../../lib/errors.js';
import type { Secret } from './long-forms.js';
import { keyFor, type Options, type SecretName } from './options.js';

const SHORTEST_SECRET = 16;

export function reveal(secret: Secret, what: string): string {
  if (typeof secret === 'string') return secret;
  if ('env' in secret) {
    const value = process.env[secret.env];
    if (value) return value;
    throw new NunatakError('INVALID_QUERY', `The variable ${secret.env}, which gives ${what}, is not set`);
  }
  try {
    return readFileSync(secret.file, 'utf8').trim();
  } catch (error) {
    throw new NunatakError('INVALID_QUERY', `Cannot read ${what}: ${messageOf(error)}`);
  }
}

/** One that is given but blank is an error: taken for none, it would leave a server open. */
export function secretOf(options: Pick<Options, SecretName>, name: SecretName): string | undefined {
  const secret = options[name];
  if (secret === undefined) return undefined;
  const noun = keyFor(name).replace('-', ' ');
  const value = reveal(secret, `the ${noun}`).trim();
  const place = typeof secret === 'string' ? '' : ` in ${'env' in secret ? secret.env : secret.file}`;
  const refuse = (why: string): never => {
    throw new NunatakError('INVALID_QUERY', `The ${noun}${place} ${why}`);
  };
  if (value === '') refuse('is empty');
  if (/[\0\ufffd]/.test(value)) refuse('is not UTF-8 text. Save it as UTF-8.');
  if (!/^[!-~]+$/.test(value)) refuse('must be one line of ASCII letters, digits and signs, with no spaces');
  if (name !== 'token' && value.length < SHORTEST_SECRET)
    refuse(`is shorter than ${SHORTEST_SECRET} characters. Make one with: openssl rand -hex 32`);
  return value;
}
