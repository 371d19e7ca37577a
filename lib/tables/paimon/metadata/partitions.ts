/** A table's partitions. Their values come from manifests, and their folders are named as Paimon's Java writer names them. */
import { present } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import type { Value } from '../../bounds.js';
import { familyOf, valueText } from '../../fields/values.js';
import { BinaryRow } from './binary-row.js';
import type { Options } from './rules.js';
import { sizeOf, sqlType } from './types.js';

export interface Partition {
  readonly values: readonly (Value | null)[];
  /** As DuckDB casts them. */
  readonly texts: readonly (string | null)[];
  /** The same for equal values, however a writer padded their bytes. */
  readonly key: string;
  /** Below the table's data folder. It is empty, or ends in `/`. */
  readonly path: string;
}

/** What Java takes for white space. */
const BLANK = /^(?:(?![\u00a0\u2007\u202f])[\t-\r\p{Z}])*$/u;

export class Partitions {
  private readonly known = new Map<string, Partition>();
  private readonly fields: readonly { readonly name: string; readonly type: string }[];
  private readonly hasLegacyNames: boolean;
  private readonly defaultName: string;

  constructor(options: Options) {
    const { fields, partitionKeys } = options.schema;
    this.fields = partitionKeys.map((position) => {
      const { name, type } = present(fields[position], 'a column');
      sqlType({ name, type });
      if (typeof type === 'string') return { name, type };
      throw new NunatakError('UNSUPPORTED', `The partition column ${name} has a nested type, which is not supported`);
    });
    this.hasLegacyNames = options.flag('partition.legacy-name', true);
    this.defaultName = options.schema.options.get('partition.default-name') ?? '__DEFAULT_PARTITION__';
  }

  /** `stored` is a `BinaryRow` in that manifest. */
  of(stored: string, manifest: string): Partition {
    const partition = this.known.get(stored) ?? this.decode(new BinaryRow(stored), manifest);
    this.known.set(stored, partition);
    return partition;
  }

  private decode(row: BinaryRow, manifest: string): Partition {
    const parts = this.fields.map(({ name, type }, index) => {
      const value = row.width === this.fields.length ? row.get(index, type) : undefined;
      if (value === undefined)
        throw new NunatakError('BAD_DATA', `The Paimon manifest ${manifest} has a partition with no valid ${name}`);
      const shown = value === null ? '' : folderText(type, value, this.hasLegacyNames);
      const path = `${escaped(name)}=${escaped(BLANK.test(shown) ? this.defaultName : shown)}/`;
      return { value, text: value === null ? null : valueText(type, value), path };
    });
    const texts = parts.map(({ text }) => text);
    const path = parts.map((part) => part.path).join('');
    return { values: parts.map(({ value }) => value), texts, key: JSON.stringify(texts), path };
  }
}

function escaped(name: string): string {
  return name.replace(/["#%'*/:=?\\{}[\]^]|[^ -~\u0080-\uffff]/g, (character) => {
    return `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
  });
}

/** A legacy name is Java's text for the stored value, and the other kind is that of a cast to STRING. */
function folderText(type: string, value: Value, isLegacy: boolean): string {
  if (typeof value === 'number') return realText(value, type === 'float');
  if (typeof value === 'string') return Buffer.from(value, 'latin1').toString();
  const family = familyOf(type);
  if (!family.startsWith('time')) return isLegacy && family === 'date' ? `${value}` : valueText(type, value);
  if (isLegacy && family === 'time') return `${value / 1_000_000n}`;
  const [whole = '', fraction = ''] = valueText(family === 'time' ? family : 'timestamp', value).split('.');
  const withDigits = (digits: number): string => (digits > 0 ? `${whole}.${fraction.padEnd(digits, '0')}` : whole);
  if (!isLegacy) return withDigits(family === 'time' ? Math.min(1, sizeOf(type)) : sizeOf(type));
  return (fraction ? withDigits(3 * Math.ceil(fraction.length / 3)) : whole.replace(/:00$/, '')).replace(' ', 'T');
}

function realText(value: number, isFloat: boolean): string {
  if (!Number.isFinite(value)) return `${value}`;
  if (value === 0) return Object.is(value, -0) ? '-0.0' : '0.0';
  let shortest = value;
  for (let digits = 9; isFloat && digits > 0; digits--) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded) === value) shortest = rounded;
  }
  const isPlain = Math.abs(shortest) >= 1e-3 && Math.abs(shortest) < 1e7;
  const [digits = '', exponent] = (isPlain ? `${shortest}` : shortest.toExponential()).split('e');
  return (digits.includes('.') ? digits : `${digits}.0`) + (exponent ? `E${Number(exponent)}` : '');
}
