/** The type that holds every one of some JSON values unchanged. Where no other does, they stay JSON text. */
import { foldName, quoteName } from '../../sql/quote.js';
import { numberText } from './json-numbers.js';
import { numberReadings } from './number-readings.js';
import { isReadable, type Reading } from './reading.js';

/** An object with more keys is more likely a map, whose keys are data. */
const MOST_FIELDS = 200;
const MOST_DEPTH = 8;
/** In one column, however they nest. */
const MOST_PARTS = 2000;
const LONGEST_NAME = 1000;
const [NUMBER] = numberReadings({ separator: '.' }) as [Reading];

type Kind = 'BOOLEAN' | 'VARCHAR' | 'JSON' | 'number' | 'list' | 'struct';

export class JsonShape {
  private kind: Kind | undefined;
  private verdict = 0;
  /** Some number fits no type of numbers. */
  private hasLongNumber = false;
  /** A list's element has the empty name. */
  private readonly parts = new Map<string, JsonShape>();

  constructor(
    private readonly depth = 0,
    private readonly budget = { parts: 0 },
  ) {}

  get size(): number {
    return this.budget.parts;
  }

  add(value: unknown): void {
    if (value === null || this.kind === 'JSON') return;
    const number = numberText(value);
    if (number !== undefined) this.addNumber(NUMBER.judge(number));
    else if (typeof value !== 'object') this.become(typeof value === 'string' ? 'VARCHAR' : 'BOOLEAN');
    else if (Array.isArray(value)) {
      if (this.become('list')) for (const item of value) this.part('')?.add(item);
    } else if (this.become('struct')) for (const [key, item] of Object.entries(value)) this.part(key)?.add(item);
  }

  merge(other: JsonShape): void {
    if (other.kind === 'number') this.addNumber(other.hasLongNumber ? 0 : other.verdict);
    else if (other.kind && this.become(other.kind)) for (const [key, part] of other.parts) this.part(key)?.merge(part);
  }

  /** DuckDB's reader is asked for `JSON`. A table has `VARCHAR` there, as it would in Iceberg. */
  typeWith(json: 'JSON' | 'VARCHAR'): string {
    const { kind = 'VARCHAR', parts } = this;
    if (kind === 'number')
      return this.hasLongNumber || !isReadable(this.verdict) ? 'VARCHAR' : NUMBER.typeFor(this.verdict);
    if (kind === 'list') return `${parts.get('')?.typeWith(json) ?? 'VARCHAR'}[]`;
    if (kind !== 'struct') return kind === 'JSON' ? json : kind;
    const keys = [...parts.keys()];
    if (keys.length === 0 || !keys.every(isName) || new Set(keys.map(foldName)).size < keys.length) return json;
    return `STRUCT(${[...parts].map(([key, part]) => `${quoteName(key)} ${part.typeWith(json)}`).join(', ')})`;
  }

  private addNumber(verdict: number): void {
    this.verdict |= verdict;
    this.hasLongNumber ||= verdict === 0;
    this.become('number');
  }

  private become(kind: Kind): boolean {
    this.kind = (this.kind ?? kind) === kind ? kind : 'JSON';
    if (this.kind === 'JSON') this.parts.clear();
    return this.kind !== 'JSON';
  }

  private part(key: string): JsonShape | undefined {
    const known = this.parts.get(key);
    if (known ?? this.kind === 'JSON') return known;
    const isFull = this.depth >= MOST_DEPTH || this.parts.size >= MOST_FIELDS || this.budget.parts >= MOST_PARTS;
    if (isFull || key.length > LONGEST_NAME) return void this.become('JSON');
    const part = new JsonShape(this.depth + 1, this.budget);
    this.budget.parts++;
    this.parts.set(key, part);
    return part;
  }
}

export function isName(key: string): boolean {
  return key !== '' && key.length <= LONGEST_NAME && !key.includes('\0');
}
