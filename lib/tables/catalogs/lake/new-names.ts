import { NunatakError } from '../../../errors.js';
import { SCHEMA_ENDING } from './lake-listing.js';

/** A file's name may have 255, and an S3 key 1,024 in all. */
const LONGEST_NAME_BYTES = 200;

const RULES: readonly (readonly [RegExp, string])[] = [
  [/^$/, 'it is empty'],
  [/[/\\]/, 'it has a slash'],
  [/^[._]/, 'a name that begins with . or _ is hidden in a lake'],
  [/[\p{Cc}\p{Cs}]/u, 'it has a control character'],
  [/[:*?#%]/, 'other engines take : * ? # and % in a path for syntax'],
  [/=/, 'a folder with = in its name is a partition'],
  [/^\s|[\s.]$/, 'it begins or ends with a space, or ends with a dot'],
];

/** A name in the lake is a folder's, as it stands. */
export function checkNewName(kind: 'table' | 'view' | 'schema', name: string): void {
  const why =
    RULES.find(([pattern]) => pattern.test(name))?.[1] ??
    (Buffer.byteLength(name) > LONGEST_NAME_BYTES && `it is longer than ${LONGEST_NAME_BYTES} bytes`);
  const isSchemaLike = kind !== 'schema' && name.endsWith(SCHEMA_ENDING);
  if (!why && !isSchemaLike) return;
  const reason = why || `a folder whose name ends in ${SCHEMA_ENDING} is a schema`;
  const shown = JSON.stringify(name.slice(0, LONGEST_NAME_BYTES));
  throw new NunatakError('INVALID_QUERY', `A ${kind} in the lake cannot be named ${shown}: ${reason}`);
}
