/** The lists of the config file. Every scalar arrives as text. */
import { z } from 'zod';
import { isS3 } from '../../../lib/storage/locations.js';
import { parsedText as parsed } from '../../../lib/tables/files/table-options.js';
import { shareName, size, whole } from './flag-values.js';

export const text = z.string('expected one value');
const filled = text.min(1, 'expected a value');
const flag = z.stringbool('expected true or false');

/** The value itself, or where to find it. */
export type Secret = string | { readonly env: string } | { readonly file: string };

type ToPath = (path: string) => string;

export function secret(toPath: ToPath): z.ZodType<Secret> {
  return z.union(
    [text, z.strictObject({ env: filled }), z.strictObject({ file: filled.transform(toPath) })],
    'expected one value, {env: VARIABLE} or {file: PATH}',
  );
}

export interface CatalogEntry {
  readonly name: string;
  readonly url: string;
  readonly properties?: Readonly<Record<string, Secret>>;
}

export interface StoreEntry {
  readonly prefix: string;
  readonly endpoint?: string;
  readonly region?: string;
  readonly caFile?: string;
  readonly pathStyle?: boolean;
  readonly anonymous?: boolean;
  readonly keys?: { readonly accessKeyId: Secret; readonly secretAccessKey: Secret; readonly sessionToken?: Secret };
}

export interface PoolEntry {
  readonly name: string;
  readonly routeAboveBytes?: number;
  /** What `cluster` and `serve` start for it. */
  readonly slots?: number;
}

export interface ReservationEntry {
  readonly name: string;
  readonly weight: number;
}

/** Names the keys that it takes, and not a stray one, which may be the rest of a secret that had a comma and no quotes. */
function entry<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, `expected only the keys ${Object.keys(shape).join(', ')}`);
}

/** Templates leave a value empty where they mean it to be unset. */
function optional<T>(schema: z.ZodType<T>): z.ZodOptional<z.ZodType<T | undefined>> {
  return z.preprocess((value) => (value === '' ? undefined : value), schema.optional()).optional();
}

function distinct<T>(what: string, keyOf: (item: T) => string): [(items: T[]) => boolean, string] {
  return [(items) => new Set(items.map(keyOf)).size === items.length, `two entries have the same ${what}`];
}

export const poolsSchema: z.ZodType<PoolEntry[]> = z
  .array(
    entry({
      name: parsed(shareName).refine(
        (name) => name !== 'default',
        'the pool "default" is always there, and is not listed',
      ),
      routeAboveBytes: optional(parsed(size(0))),
      slots: optional(parsed(whole(0, 1_000_000))),
      // The operator's business. It is taken so that a QueryCluster's list can be used as it is.
      autoscaling: z.unknown().optional(),
    }).transform(({ name, routeAboveBytes, slots }) => ({ name, routeAboveBytes, slots })),
    'expected a list of {name, routeAboveBytes, slots}',
  )
  .refine(...distinct<PoolEntry>('name', ({ name }) => name));

const weight = text
  .regex(/^\d{1,6}(\.\d{1,6})?$/, 'expected a number such as 3 or 0.5')
  .transform(Number)
  .refine((value) => value !== 0, 'expected more than 0');

export const reservationsSchema: z.ZodType<ReservationEntry[]> = z
  .array(
    entry({ name: parsed(shareName), weight: optional(weight) }).transform(({ name, weight = 1 }) => ({
      name,
      weight,
    })),
    'expected a list of {name, weight}',
  )
  .refine(...distinct<ReservationEntry>('name', ({ name }) => name));

export const tablesSchema = z.array(
  entry({ name: filled, location: filled, options: optional(z.record(z.string(), text, 'expected names and values')) }),
  'expected a list of {name, location, options}',
);

export function catalogsSchema(toPath: ToPath): z.ZodType<CatalogEntry[]> {
  const properties = z
    .record(z.string(), z.unknown(), 'expected names and values')
    .refine(
      (all) => !Object.values(all).includes(null),
      'a name has no value. Put a space after each colon, and quotes around values.',
    )
    .pipe(z.record(z.string(), secret(toPath)));
  return z
    .array(
      entry({ name: filled, url: filled, properties: optional(properties) }),
      'expected a list of {name, url, properties}',
    )
    .refine(...distinct<CatalogEntry>('name', ({ name }) => name.toLowerCase()));
}

export function storesSchema(toPath: ToPath): z.ZodType<StoreEntry[]> {
  const key = secret(toPath);
  const store = entry({
    prefix: text.refine(isS3, 'expected s3://, s3://BUCKET/ or a longer prefix'),
    endpoint: optional(
      text.refine((url) => /^https?:\/\//i.test(url) && URL.canParse(url), 'expected an http:// or https:// URL'),
    ),
    region: optional(text.regex(/^[\w-]+$/, 'expected a name such as eu-west-1')),
    caFile: optional(text.transform(toPath)),
    pathStyle: optional(flag),
    anonymous: optional(flag),
    keys: optional(entry({ accessKeyId: key, secretAccessKey: key, sessionToken: optional(key) })),
  });
  return z
    .array(store, 'expected a list of {prefix, endpoint, region, caFile}')
    .refine(...distinct<StoreEntry>('prefix', ({ prefix }) => prefix));
}
