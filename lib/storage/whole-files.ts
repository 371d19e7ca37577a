/** Files that are read in one piece, such as a table's metadata. */
import { NunatakError } from '../errors.js';
import { LIMITS } from '../limits.js';
import type { Mirror } from './mirror.js';
import type { FileRef, ObjectStore, StoredObject } from './object-store.js';
import type { Supply } from './supply.js';

/** `what` is its kind, as a message names it. */
export async function existingFile(
  store: ObjectStore,
  what: string,
  location: string,
  signal: AbortSignal,
): Promise<StoredObject> {
  const found = await store.file(location, signal);
  if (!found) throw new NunatakError('BAD_DATA', `The ${what} ${location} is missing`);
  return found;
}

/** Reads it through the mirror. A copy that cannot be parsed is not kept. */
export async function parseWhole<T>(
  mirror: Mirror,
  supply: Supply,
  file: FileRef,
  signal: AbortSignal,
  parse: (location: string, bytes: Buffer, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  if (file.size > LIMITS.metadataBytes) {
    throw new NunatakError('LIMIT_EXCEEDED', `${file.location} is larger than ${LIMITS.metadataBytes} bytes`);
  }
  const bytes = await mirror.read(supply, file, 0, file.size, signal);
  return parse(file.location, bytes, signal).catch((error: unknown) => {
    if (signal.aborted) throw error;
    mirror.forget(supply, file);
    supply.forget?.(file);
    throw error;
  });
}
