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
  /** By number, for those that DuckDB would cast. Null for one of which that cannot be told. */
  private inferred: ReadonlyMap<number, PgType | null> | undefined;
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
    return this.declared[number - 1] ?? this.text.casts.get(number);
  }

  private guess(number: number): PgType {
    return (this.text.quantified.has(number) && arrayOf(TEXT)) || TEXT;
  }

  /** `text` is null for bytes in the binary format. */
  private settle(number: number, bytes: Buffer | null, text: string | null): Argument {
    if (bytes === null || (text !== null && !needsItsType(text))) return untyped(text);
    const type = this.inferred?.get(number);
    if (type === null)
      throw new PgError(
        'untypedParameter',
        `its type cannot be told here. Give it one, as in CAST($${number} AS DOUBLE)`,
      );
    if (text === null) return readArgument(type ?? typeNamed('bytea'), bytes, true);
    // DuckDB has its own way to write a list or a struct.
    const isDuckDbs = (type?.element && !isArrayText(text)) || (type?.name === 'json' && !isJson(text));
    return isDuckDbs ? untyped(text) : readArgument(type ?? this.guess(number), bytes, false);
  }

  /**
   * Plans the statement with a mark for each parameter, and sees what the marks of those that are not `sure` are cast to. A
   * real value could let the optimiser drop the rest of a condition.
   */
  private async infer(
    probe: Probe,
    sure: readonly (Argument | undefined)[],
    texts: readonly (string | null)[],
  ): Promise<void> {
    if (this.inferred !== undefined) return;
    const prefix = `${randomUUID()}#`;
    const numberIn = (text: string): number => parseInt(text.split(prefix)[1] ?? '');
    const marked = new Set(this.numbers.filter((number) => !this.text.numerics.has(number)));
    const found = new Map<number, PgType>();
    const argumentFor = (number: number): Argument => {
      const [known, type] = [sure[number - 1], this.known(number) ?? found.get(number)];
      if (marked.has(number)) return { ...(known ?? untyped(null)), value: `${prefix}${number}#` };
      return type && (type.category === 'N' || !known) ? sampleOf(type) : (known ?? untyped(texts[number - 1] ?? null));
    };
    const note = (number: number, duckType: string): void => {
      const { type } = columnOf('', duckType);
      if (!found.has(number)) found.set(number, (this.text.quantified.has(number) && arrayOf(type)) || type);
    };
    for (let probes = 1; ; probes++) {
      const parameters: Parameter[] = [];
      const singles = new Set([...marked].filter((number) => !sure[number - 1]));
      const sql = this.text.render(this.numbers.map(argumentFor), placeInList(parameters), singles);
      const before = marked.size;
      let unknown = [...marked];
      try {
        const rows = (await probe(sql, parameters)).map(([text, type]) => [numberIn(String(text)), type] as const);
        for (const [number, type] of rows) if (typeof type === 'string') note(number, type);
        unknown = rows.flatMap(([number, type]) => (type === null ? number : []));
        // A mark that VALUES has to cast keeps DuckDB from making a plan.
        for (const number of found.keys()) marked.delete(number);
      } catch (error) {
        // Some values are needed to bind the statement, such as a LIMIT's, and the error names the mark.
        const [first = ''] = messageOf(error).split('\n', 1);
        if (!marked.delete(numberIn(first)) && !hasErrorCode(error, 'UNSUPPORTED')) throw error;
        if (/ to INT(32|64)$/.test(first)) note(numberIn(first), 'BIGINT');
      }
      const left = unknown.filter((number) => marked.has(number) && !sure[number - 1]);
      if (left.length > 0 && marked.size < before && probes < MOST_PROBES) continue;
      this.inferred = new Map([...left.map((number) => [number, null] as const), ...found]);
      return;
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
