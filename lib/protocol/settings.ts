import { z } from 'zod';
import { parseSize } from '../basics/sizes.js';
import { didYouMean } from '../basics/suggest.js';
import { NunatakError } from '../errors.js';
import { LIMITS } from '../limits.js';

/** Values may also come as text, from `--set` and `SET`. */
const fromText = <T extends z.ZodType>(read: (text: string) => unknown, schema: T): z.ZodType<z.output<T>> =>
  z.preprocess((value) => (typeof value === 'string' ? read(value) : value), schema);

const size = (least: number): z.ZodType<number> =>
  fromText(parseSize, z.int('expected a number of bytes, such as 1000 or 64MiB').min(least));
const count = (most: number): z.ZodType<number> =>
  fromText(Number, z.int(`expected a whole number from 1 to ${most}`).min(1).max(most));
const flag = z.union([z.boolean(), z.stringbool()], 'expected true or false');
const name = z.string().min(1).max(256);

const settingsSchema = z.object({
  target_task_bytes: size(1).optional(),
  max_stage_tasks: count(LIMITS.stageTasks).optional(),
  broadcast_limit_bytes: size(0).optional(),
  use_result_cache: flag.default(true),
  use_materialized_views: flag.default(true),
  use_dictionaries: z.enum(['auto', 'always', 'never']).default('auto'),
  priority: z.enum(['interactive', 'batch']).default('interactive'),
  catalog: name.default('lake'),
  schema: name.default('main'),
  time_zone: name.default('UTC'),
  timeout_ms: count(LIMITS.timerMs).optional(),
  max_bytes_scanned: size(0).optional(),
  metadata_planning: z.enum(['auto', 'coordinator', 'leaves']).default('auto'),
  lazy_fetch: z.enum(['auto', 'always', 'never']).default('auto'),
  /** Unset, it is the token's. */
  reservation: name.optional(),
  /** Unset, it follows from the query's estimate. */
  pool: name.optional(),
});

export const SETTING_NAMES: readonly string[] = Object.keys(settingsSchema.shape);

export type Settings = z.output<typeof settingsSchema>;

/** As a client gives them. A null leaves a setting at its default. */
export type SettingsInput = Readonly<Record<string, string | number | boolean | null>>;

export function parseSettings(input: SettingsInput = {}): Settings {
  const unknown = Object.keys(input).find((key) => !SETTING_NAMES.includes(key));
  if (unknown !== undefined) {
    const message = `There is no setting ${unknown}, and DuckDB's own settings cannot be changed.`;
    throw new NunatakError('INVALID_QUERY', message + didYouMean(unknown, SETTING_NAMES));
  }
  const parsed = settingsSchema.safeParse(
    Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null)),
  );
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new NunatakError('INVALID_QUERY', `Bad value for the setting ${String(issue?.path[0])}: ${issue?.message}`);
}
