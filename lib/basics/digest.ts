import { createHash } from 'node:crypto';

/** Stands for any text, in a key or in a file's name. */
export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 24);
}

/** SHA-256 of a value's JSON. Stored keys are made of it, so it can never change. */
export function digestOfJson(
  value: unknown,
  encoding: 'hex' | 'base64url' = 'hex',
  replacer?: (key: string, value: unknown) => unknown,
): string {
  return createHash('sha256').update(JSON.stringify(value, replacer)).digest(encoding);
}
