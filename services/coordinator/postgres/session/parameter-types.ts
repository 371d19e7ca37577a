/** Gives a type to each parameter that its client sent without one, as PostgreSQL would. */
import { randomUUID } from 'node:crypto';
import { hasErrorCode, messageOf } from '../../../../lib/errors.js';
import type { Parameter } from '../../../../lib/sql/parameters.js';
import { PgError } from '../errors.js';
import { type Argument, inParameter, isText, needsItsType, operandOf } from '../values/arguments.js';
import { readArgument, sampleOf, untyped } from '../values/arguments.js';
import { isArrayText } from '../values/arrays.js';
import { columnOf } from '../values/column-types.js';
import { arrayOf, type PgType, typeNamed } from '../values/types.js';
import { isBinary, textOf } from '../wire/requests.js';
import { placeInList, type StatementText } from './statement-text.js';

/** Gives the rows of `EXPLAIN CASTS` for the statement. */
export type Probe = (sql: string, parameters: Parameter[]) => Promise<unknown[][]>;

/** Each failure settles one parameter. */
const MOST_PROBES = 16;
const TEXT = typeNamed('text');

export class ParameterTypes {
  /** By number, for those that DuckDB would cast. Null if it made no plan that could show that. */
  private inferred: ReadonlyMap<number, PgType> | null | undefined;
  /** Once told to the client, they hold. */
  private described: PgType[] | undefined;

  constructor(
    private readonly text: StatementText,
    private readonly declared: readonly (PgType | undefined)[],
  ) {}

  get count(): number {
    return Math.max(this.text.count, this.declared.length);
  }

  async describe(probe: Probe): Promise<PgType[]> {
    const known = this.numbers.map(
      (number) => this.known(number) ?? (this.text.operands.has(number) ? typeNamed('numeric') : undefined),
    );
    if (known.includes(undefined))
      await this.infer(
        probe,
        known.map((type) => type && sampleOf(type)),
        [],
      );
    return (this.described ??= known.map((type, at) => type ?? this.inferred?.get(at + 1) ?? this.guess(at + 1)));
  }

  async read(values: readonly (Buffer | null)[], formats: readonly boolean[], probe: Probe): Promise<Argument[]> {
    const texts: (string | null)[] = [];
    let isInDoubt = false;
    const sure = values.map((bytes, at) =>
      inParameter(at + 1, () => {
        const type = this.described?.[at] ?? this.known(at + 1);
        if (type && !isText(type)) return readArgument(type, bytes, isBinary(formats, at));
        // Without a type, only the statement can tell whether bytes are text.
        const isOpaque = !type && bytes !== null && isBinary(formats, at);
        const text = (texts[at] = bytes && !isOpaque ? textOf(bytes) : null);
        if (!type && !isOpaque && this.text.operands.has(at + 1)) return operandOf(text);
        isInDoubt ||= isOpaque || (text !== null && needsItsType(text));
        return undefined;
      }),
    );
    if (isInDoubt) await this.infer(probe, sure, texts);
    return values.map(
      (bytes, at) => sure[at] ?? inParameter(at + 1, () => this.settle(at + 1, bytes, texts[at] ?? null)),
    );
  }

  private get numbers(): number[] {
    return Array.from({ length: this.count }, (_, at) => at + 1);
  }

  private known(number: number): PgType | undefined {
    return this.declared[number - 1] ?? (this.text.numerics.has(number) ? typeNamed('numeric') : undefined);
  }

  private guess(number: number): PgType {
    return (this.text.quantified.has(number) && arrayOf(TEXT)) || TEXT;
  }

  /** `text` is null for bytes in the binary format. */
  private settle(number: number, bytes: Buffer | null, text: string | null): Argument {
    if (bytes === null || (text !== null && !needsItsType(text))) return untyped(text);
    if (this.inferred === null)
      throw new PgError('untypedParameter', `its type cannot be told here. Give it one, as in $${number}::DOUBLE`);
    const type = this.inferred?.get(number);
    if (text === null) return readArgument(type ?? typeNamed('bytea'), bytes, true);
    // DuckDB has its own way to write a list or a struct.
    const isDuckDbs = (type?.element && !isArrayText(text)) || (type?.name === 'json' && !isJson(text));
    return isDuckDbs ? untyped(text) : readArgument(type ?? this.guess(number), bytes, false);
  }

  /** Plans the statement with a mark for each parameter that is not `sure`, and sees what each mark is cast to. */
  private async infer(
    probe: Probe,
    sure: readonly (Argument | undefined)[],
    texts: readonly (string | null)[],
  ): Promise<void> {
    if (this.inferred !== undefined) return;
    const prefix = `${randomUUID()}#`;
    const numberIn = (text: string): number => parseInt(text.split(prefix)[1] ?? '');
    const marked = new Set(this.numbers.filter((number) => !sure[number - 1]));
    const found = new Map<number, PgType>();
    const note = (number: number, duckType: string): void => {
      const { type } = columnOf('', duckType);
      if (!found.has(number)) found.set(number, (this.text.quantified.has(number) && arrayOf(type)) || type);
    };
    for (let probes = 1; ; probes++) {
      const parameters: Parameter[] = [];
      const given = this.numbers.map(
        (number) =>
          sure[number - 1] ?? untyped(marked.has(number) ? `${prefix}${number}#` : (texts[number - 1] ?? null)),
      );
      try {
        for (const [text, type] of await probe(this.text.render(given, placeInList(parameters), marked), parameters))
          if (marked.has(numberIn(String(text)))) note(numberIn(String(text)), String(type));
        this.inferred = found;
        return;
      } catch (error) {
        // Some values are needed to bind the statement, such as a LIMIT's, and the error names the mark.
        const [first = ''] = messageOf(error).split('\n', 1);
        if (marked.delete(numberIn(first)) && probes < MOST_PROBES) {
          if (/ to INT(32|64)$/.test(first)) note(numberIn(first), 'BIGINT');
          continue;
        }
        if (!hasErrorCode(error, 'UNSUPPORTED') && !first.includes(prefix)) throw error;
        this.inferred = null;
        return;
      }
    }
  }
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
