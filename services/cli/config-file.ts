import { dirname, resolve } from 'node:path';
import type { Command } from 'commander';
import { z } from 'zod';
import { messageOf, NunatakError } from '../../lib/errors.js';
import { didYouMean } from '../../lib/suggest.js';
import { FLAGS, optionFor, PATH_FLAGS } from './options.js';
import { readTextFile } from './text-file.js';

const text = z.string('expected one value');
const tablesSchema = z.array(
  z.strictObject({ name: text.min(1), location: text.min(1) }),
  'expected a list of {name, location}',
);
const pairsSchema = z.union(
  [text, z.array(text), z.record(z.string(), text)],
  'expected NAME=VALUE, a list of those, or a mapping',
);

/** Fills in the flags that neither the command line nor the environment gave. One file can serve every command. */
export async function applyConfigFile(command: Command, path: string): Promise<void> {
  const { parse } = await import('yaml');
  // YAML ends a line at a lone carriage return too, and the parser does not.
  const source = (await readTextFile(path)).replace(/\r\n?/g, '\n');
  const fromFile = (location: string): string =>
    location.includes('://') ? location : resolve(dirname(path), location);
  let key = '';
  try {
    // Every value stays text, to be read as the flag's own would be: `010` is not 8, and a table may be called `2024`.
    const document = z
      .record(z.string(), z.unknown(), 'expected keys and values')
      .parse(parse(source, { schema: 'failsafe' }) || {});
    for (const [each, value] of Object.entries(document)) {
      key = each;
      const flag = FLAGS.find(
        (it) => it !== 'config' && [it, optionFor(it).name()].includes(each === 'tables' ? 'table' : each),
      );
      if (!flag)
        throw new Error(
          `there is no such key.${didYouMean(key, ['tables', ...FLAGS.map((it) => optionFor(it).name())])}`,
        );
      const option = command.options.find((it) => it.attributeName() === flag);
      if (!option || value === '') continue;
      const given = /^(cli|env)$/.test(command.getOptionValueSource(flag) ?? '');
      if (flag === 'table' || flag === 'set') {
        const pairs =
          key === 'tables'
            ? tablesSchema.parse(value).map(({ name, location }) => [name, location] as const)
            : readPairs(value);
        const own = pairs.map(([name, item]) => [name, flag === 'table' ? fromFile(item) : item] as const);
        const merged = [...new Map([...own, ...(command.getOptionValue(flag) as [string, string][])])];
        command.setOptionValueWithSource(flag, merged, given ? (command.getOptionValueSource(flag) ?? '') : 'config');
      } else if (!given) {
        const item = text.parse(value);
        command.setOptionValueWithSource(
          flag,
          option.parseArg?.(item, undefined) ?? (PATH_FLAGS.includes(flag) ? fromFile(item) : item),
          'config',
        );
      }
    }
  } catch (error) {
    const why =
      error instanceof z.ZodError
        ? error.issues.map((issue) => [...issue.path, issue.message].join(': ')).join('; ')
        : messageOf(error);
    throw new NunatakError('INVALID_QUERY', `${path}${key && `, at ${key}`}: ${why}`);
  }
}

function readPairs(value: unknown): (readonly [string, string])[] {
  const parsed = pairsSchema.parse(value);
  if (typeof parsed === 'object' && !Array.isArray(parsed)) return Object.entries(parsed);
  return optionFor('set').parseArg?.<[string, string][]>([parsed].flat().join('\n'), []) ?? [];
}
