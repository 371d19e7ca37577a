import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { hasErrorCode, messageOf, NunatakError } from '../../../lib/errors.js';

/** Reads a UTF-8 file, with or without a byte order mark. `-` is standard input. */
export async function readTextFile(path: string): Promise<string> {
  const name = path === '-' ? 'Standard input' : path;
  const bytes = await (path === '-' ? buffer(process.stdin) : readFile(path)).catch((error: unknown) => {
    throw new NunatakError(
      'NOT_FOUND',
      hasErrorCode(error, 'ENOENT') ? `There is no file ${path}` : `Cannot read ${path}: ${messageOf(error)}`,
    );
  });
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new NunatakError('INVALID_QUERY', `${name} is not UTF-8 text. Save it as UTF-8.`);
  }
}
