/** Reads the text of a flag, of its variable or of its key in the config file. */
import { InvalidArgumentError } from 'commander';
import { SHARE_NAME } from '../../../lib/access/principal.js';
import { parseSize } from '../../../lib/basics/sizes.js';
import { NunatakError } from '../../../lib/errors.js';

export const whole =
  (least: number, most: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text.trim()) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number from ${least} to ${most}.`);
  };

export const size =
  (least: number) =>
  (text: string): number => {
    if (parseSize(text) >= least) return parseSize(text);
    throw new InvalidArgumentError(
      `Expected a size such as 512MiB or 4GiB${least > 0 ? `, of at least ${least} bytes` : ''}.`,
    );
  };

/** A variable gives several pairs with a line for each. */
export function pairs(text: string, earlier: [string, string][] = []): [string, string][] {
  const lines = text.split(/\r?\n/).filter((line) => line.trim() !== '');
  return lines.reduce((all, line) => {
    const [, name, value] = /^([^=]+)=(.+)$/.exec(line) ?? [];
    if (name === undefined || value === undefined) throw new InvalidArgumentError('Expected NAME=VALUE.');
    return [...all.filter(([other]) => other !== name.trim()), [name.trim(), value]];
  }, earlier);
}

/** Commander would repeat a bad value, and a URL can hold a password. */
export function catalogPairs(text: string, earlier?: [string, string][]): [string, string][] {
  if (text.split('\n').every((line) => /^\s*$|^[^=:/]+=./.test(line))) return pairs(text, earlier);
  throw new NunatakError('INVALID_QUERY', 'A catalog is given as NAME=URL, such as prod=https://catalog.example.com');
}

/** A variable gives several with a line for each. */
export function lines(text: string, earlier: string[] = []): string[] {
  const given = text.split(/\r?\n/).flatMap((line) => line.trim() || []);
  if (given.length === 0) throw new InvalidArgumentError('Expected a value.');
  return [...earlier, ...given];
}

/** `admin: true` in a file would be a right on a table of that name. */
export function rightNames(text: string, earlier?: string[]): string[] {
  const names = lines(text, earlier);
  if (!names.some((name) => /^(true|false)$/i.test(name))) return names;
  throw new InvalidArgumentError('Expected a name, or * for everything.');
}

/** Commander would take a variable that says `false` for yes. */
export function yesOrNo(text: string): boolean {
  if (/^(true|yes|on|1)$/i.test(text.trim())) return true;
  if (/^(false|no|off|0)$/i.test(text.trim())) return false;
  throw new InvalidArgumentError('Expected true or false.');
}

const SECONDS_IN: Readonly<Record<string, number>> = { s: 1, m: 60, h: 3600, d: 86400 };
const LONGEST_SECONDS = 36_500 * 86400;

/** In seconds. */
export function duration(text: string): number {
  const [, amount, unit = ''] = /^(\d+) ?([smhd])$/.exec(text.trim()) ?? [];
  const seconds = Number(amount) * (SECONDS_IN[unit] ?? NaN);
  if (seconds > 0 && seconds <= LONGEST_SECONDS) return seconds;
  throw new InvalidArgumentError('Expected a time such as 90s, 15m, 12h or 30d, of at most 36500d.');
}

/** Of a pool or a reservation. */
export function shareName(text: string): string {
  if (SHARE_NAME.pattern.test(text)) return text;
  throw new InvalidArgumentError(`Expected ${SHARE_NAME.description}.`);
}
