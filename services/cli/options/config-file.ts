import { dirname } from 'node:path';
import type { Command } from 'commander';
import { z } from 'zod';
import { didYouMean } from '../../../lib/basics/suggest.js';
import { messageOf, NunatakError } from '../../../lib/errors.js';
import { absolute } from '../../../lib/storage/locations.js';
import { FLAGS, optionFor } from './flags.js';
import {
  catalogsSchema,
  poolsSchema,
  reservationsSchema,
  secret,
  storesSchema,
  tablesSchema,
  text,
} from './long-forms.js';
import { type Flag, keyFor, LONG_FORMS, type LongForm, PATH_FLAGS, type SecretName, SECRETS } from './options.js';
import { parseYaml } from './parse-yaml.js';
import { readTextFile } from './text-file.js';

type Pair = readonly [string, string];

const pairsSchema = z.union(
  [text, z.array(text), z.record(z.string(), text)],
  'expected NAME=VALUE, a list of those, or a mapping',
);

const LIST_FLAGS: readonly Flag[] = ['server', 'watchNamespaces', 'read', 'write', 'admin'];
const listSchema = z.union(
  [text, z.array(text).transform((items) => items.join('\n'))],
  'expected one value, or a list',
);

/** Fills in the flags that neither the command line nor the environment gave. One file can serve every command. */
export async function applyConfigFile(command: Command, path: string): Promise<void> {
  const source = await readTextFile(path);
  const fromFile = (location: string): string => absolute(location, dirname(path));
  const document = explained(path, () =>
    z.record(z.string(), z.unknown(), 'expected keys and values').parse(parseYaml(source) || {}),
  );
  for (const [key, value] of Object.entries(document)) {
    // A key that lacks the space after its colon runs on into its value.
    explained(`${path}, at ${key.replace(/[:=\s].*/s, '')}`, () => applyKey(command, key, value, fromFile));
  }
}

/** The variable holds what the config file would under that key, and takes its place. */
export function applyVariable(command: Command, key: LongForm, variable: string): void {
  const value = explained(variable, () => readLongForm(key, parseYaml(process.env[variable] ?? ''), absolute));
  command.setOptionValueWithSource(key, value, 'env');
}

function applyKey(command: Command, key: string, value: unknown, fromFile: (location: string) => string): void {
  const isGiven = (name: string): boolean => /^(cli|env)$/.test(command.getOptionValueSource(name) ?? '');
  const longForm = [...LONG_FORMS, ...SECRETS].find((it) => [it, keyFor(it)].includes(key));
  if (longForm) {
    if (value !== '' && !isGiven(longForm))
      command.setOptionValueWithSource(longForm, readLongForm(longForm, value, fromFile), 'config');
    return;
  }
  const flag = flagOf(key);
  const option = command.options.find((it) => it.attributeName() === flag);
  if (!option || value === '') return;
  if (Array.isArray(option.defaultValue)) {
    const tables = key === 'tables' ? tablesSchema.parse(value) : undefined;
    const pairs = tables?.map(({ name, location }): Pair => [name, location]) ?? readPairs(flag, value);
    const isLocation = flag === 'table' || flag === 'pathMap';
    // A table that a flag puts elsewhere is another table.
    const replaced = new Set((command.getOptionValue(flag) as Pair[]).map(([name]) => name));
    addPairs(
      command,
      flag,
      pairs.map(([name, item]) => [name, isLocation ? fromFile(item) : item]),
    );
    for (const { name, options = {} } of tables?.filter((it) => !replaced.has(it.name)) ?? [])
      addPairs(
        command,
        'tableOption',
        Object.entries(options).map(([key, item]) => [`${name}.${key}`, item]),
      );
  } else if (!isGiven(flag)) {
    const item = LIST_FLAGS.includes(flag) ? listSchema.parse(value) : text.parse(value);
    const parsed = option.parseArg?.(item, undefined) ?? (PATH_FLAGS.includes(flag) ? fromFile(item) : item);
    command.setOptionValueWithSource(flag, parsed, 'config');
  }
}

/** Those that the command has already come first. */
function addPairs(command: Command, flag: Flag, pairs: readonly Pair[]): void {
  const source = command.getOptionValueSource(flag) ?? '';
  const merged = [...new Map([...pairs, ...((command.getOptionValue(flag) ?? []) as Pair[])])];
  command.setOptionValueWithSource(flag, merged, /^(cli|env)$/.test(source) ? source : 'config');
}

function flagOf(key: string): Flag {
  const name = /^table(s|Options)$/.test(key) ? key.slice(0, -1) : key;
  const flag = FLAGS.find((it) => it !== 'config' && [it, keyFor(it)].includes(name));
  if (flag) return flag;
  const keys = ['tables', ...[...LONG_FORMS, ...SECRETS, ...FLAGS].map(keyFor)];
  throw new Error(`there is no such key.${didYouMean(key, keys)}`);
}

function readLongForm(key: LongForm | SecretName, value: unknown, toPath: (path: string) => string): unknown {
  if (key === 'pools') return poolsSchema.parse(value);
  if (key === 'reservations') return reservationsSchema.parse(value);
  const schemaFor = key === 'stores' ? storesSchema : key === 'catalogs' ? catalogsSchema : secret;
  return schemaFor((path) => toPath(path)).parse(value);
}

function readPairs(flag: Flag, value: unknown): Pair[] {
  const parsed = pairsSchema.parse(value);
  if (typeof parsed === 'object' && !Array.isArray(parsed)) return Object.entries(parsed);
  return optionFor(flag).parseArg?.<Pair[]>([parsed].flat().join('\n'), []) ?? [];
}

function explained<T>(where: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    const why =
      error instanceof z.ZodError
        ? error.issues.map((issue) => [...issue.path, issue.message].join(': ')).join('; ')
        : messageOf(error);
    throw new NunatakError('INVALID_QUERY', `${where}: ${why}`);
  }
}
