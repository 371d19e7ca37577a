import { createHash } from 'node:crypto';

/** Stands for any text, in a key or in a file's name. */
export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 24);
}
