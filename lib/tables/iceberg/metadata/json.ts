/** Numbers as `lossless-json` or `parseExactly` gives them. */
import { isLosslessNumber, type LosslessNumber } from 'lossless-json';
import { z } from 'zod';
import { nextSlice } from '../../../basics/time-slices.js';

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d[\d.eE+-]*/g;

/**
 * Gives as text each number that a double might change. A table with a long history has megabytes of metadata, over which
 * `lossless-json` would hold the event loop several times as long.
 */
export async function parseExactly(text: string): Promise<unknown> {
  const quoted = text.replace(STRING_OR_NUMBER, (it) => (it[0] === '"' || /^-?\d{1,15}$/.test(it) ? it : `"${it}"`));
  await nextSlice();
  const json: unknown = JSON.parse(quoted);
  await nextSlice();
  return json;
}

const numberText = z
  .custom<LosslessNumber | number | bigint>(
    (it) => isLosslessNumber(it) || typeof it === 'bigint' || Number.isSafeInteger(it),
    'expected a number',
  )
  .transform((it) => it.toString());

export const jsonInteger = numberText.transform(Number).pipe(z.int());

/** A 64-bit id, as its digits. */
export const jsonId = z.union([numberText, z.string()]).pipe(z.string().regex(/^-?\d+$/));

/** A map from text to text, which a writer may leave out. A number stands for its digits. */
export const jsonProperties = z
  .custom<Record<string, unknown> | null>((it) => typeof it === 'object', 'expected an object')
  .optional()
  .transform((given): Record<string, string> =>
    Object.values(given ?? {}).every((it) => typeof it === 'string')
      ? ((given ?? {}) as Record<string, string>)
      : Object.fromEntries(Object.entries(given ?? {}).map(([key, it]) => [key, String(it)])),
  );

export function jsonList<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(item)
    .nullish()
    .transform((it) => it ?? []);
}
