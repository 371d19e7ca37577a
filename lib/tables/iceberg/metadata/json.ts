/** Numbers as `lossless-json` parses them. */
import { isLosslessNumber, type LosslessNumber } from 'lossless-json';
import { z } from 'zod';

const numberText = z
  .custom<LosslessNumber | number | bigint>(
    (it) => isLosslessNumber(it) || typeof it === 'bigint' || Number.isSafeInteger(it),
    'expected a number',
  )
  .transform((it) => it.toString());

export const jsonInteger = numberText.transform(Number).pipe(z.int());

/** A 64-bit id, as its digits. */
export const jsonId = z.union([numberText, z.string()]).pipe(z.string().regex(/^-?\d+$/));

/** The value of a property, which should be text. */
export const jsonText = z.unknown().transform(String);

/** A map from text to text, which a writer may leave out. */
export const jsonProperties = z
  .record(z.string(), jsonText)
  .nullish()
  .transform((it) => it ?? {});

export function jsonList<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(item)
    .nullish()
    .transform((it) => it ?? []);
}
