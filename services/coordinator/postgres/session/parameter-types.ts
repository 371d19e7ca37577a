/** Gives a type to each parameter that its client sent without one, as PostgreSQL would. */
import { randomUUID } from 'node:crypto';
import { jsonIn } from '../../../../lib/basics/json.js';
import { messageOf } from '../../../../lib/errors.js';
import type { Parameter } from '../../../../lib/sql/parameters.js';
import {
  type Argument,
  inParameter,
  isText,
  needsItsType,
  operandOf,
  readArgument,
  sampleOf,
  untyped,
} from '../values/arguments.js';
import { isArrayText } from '../values/arrays.js';
import { columnOf } from '../values/column-types.js';
import { NUMERIC } from '../values/numbers.js';
import { arrayOf, type PgType, typeNamed } from '../values/types.js';
import { isBinary, textOf } from '../wire/requests.js';
import { placeInList, type StatementText } from './statement-text.js';

export interface Probe {
  /** Gives the rows of `EXPLAIN CASTS` for the statement. */
  casts(sql: string, parameters: Parameter[]): Promise<unknown[][]>;
  /** What was found holds for as long as this stays the same. After that, the tables may have changed. */
  readonly round: number;
}

const TEXT = typeNamed('text');
/** An operand of arithmetic is described as the first of these that its statement takes. */
const OPERAND_TYPES = (['numeric', 'int4', 'interval'] as const).map(typeNamed);

export class ParameterTypes {
  /** By number, for those that DuckDB would cast. */
  private inferred: ReadonlyMap<number, PgType> = new Map();
  private inferredIn: number | undefined;
  /** Once told to the client, they hold. */
  private described: PgType[] | undefined;

  constructor(
    private readonly text: StatementText,
    private readonly declared: readonly (PgType | undefined)[],
  ) {}

  get count(): number {
    return Math.max(this.text.count, this.declared.length);
  }

  async describe(probe: Probe, [operand, ...others] = OPERAND_TYPES): Promise<PgType[]> {
    if (this.described) return this.described;
    const known = this.numbers.map(
      (number) => this.known(number) ?? (this.text.operands.has(number) ? operand : undefined),
    );
    try {
      if (this.numbers.some((number) => !this.known(number)))
        await this.infer(
          probe,
          known.map((type) => type && sampleOf(type)),
          [],
        );
    } catch (error) {
      if (others.length === 0 || this.text.operands.size === 0 || !/No function matches/.test(messageOf(error)))
        throw error;
      return this.describe(probe, others);
    }
    return (this.described = known.map((type, at) => type ?? this.inferred.get(at + 1) ?? this.guess(at + 1)));
  }

  async read(values: readonly (Buffer | null)[], formats: readonly boolean[], probe: Probe): Promise<Argument[]> {
    const texts: (string | null)[] = [];
    let isInDoubt = false;
    const sure = values.map((bytes, at) =>
      inParameter(at + 1, () => {
        const type = this.described?.[at] ?? this.known(at + 1);
        const isOperand = this.text.operands.has(at + 1) && !this.known(at + 1);
        if (isOperand && type?.name === 'numeric' && bytes)
          return operandOf(isBinary(formats, at) ? NUMERIC.unpack(bytes) : NUMERIC.read(textOf(bytes)), true);
        // Text may be cast as a literal is, unless the statement says what it is wherever it stands.
        const isSaid = !this.text.uncast.has(at + 1) && this.text.casts.get(at + 1)?.duckType === 'VARCHAR';
        if (type && (isSaid || !isText(type))) return readArgument(type, bytes, isBinary(formats, at));
        // Without a type, only the statement can tell whether bytes are text.
        const isOpaque = !type && bytes !== null && isBinary(formats, at);
        const text = (texts[at] = bytes && !isOpaque ? textOf(bytes) : null);
        if (!type && !isOpaque && isOperand) return operandOf(text);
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
    const type = this.inferred.get(number);
    if (text === null) return readArgument(type ?? typeNamed('bytea'), bytes, true);
    // DuckDB has its own way to write a list or a struct.
    const isDuckDbs = (type?.element && !isArrayText(text)) || (type?.name === 'json' && jsonIn(text) === undefined);
    return isDuckDbs ? untyped(text) : readArgument(type ?? this.guess(number), bytes, false);
  }

  /** Binds the statement with a mark for each parameter that is not `sure`, and sees what each mark is cast to. */
  private async infer(
    probe: Probe,
    sure: readonly (Argument | undefined)[],
    texts: readonly (string | null)[],
  ): Promise<void> {
    if (this.inferredIn === probe.round) return;
    const prefix = `${randomUUID()}#`;
    const numberIn = (text: unknown): number => parseInt(String(text).split(prefix)[1] ?? '');
    const marked = new Set(this.numbers.filter((number) => !sure[number - 1]));
    const found = new Map<number, PgType>();
    const argumentFor = (number: number): Argument => {
      if (marked.has(number)) return untyped(`${prefix}${number}#`);
      const [known, type] = [sure[number - 1], found.get(number) ?? this.known(number)];
      // DuckDB drops the other arguments of a function that is given a NULL.
      const needsSample = type && !isText(type) && (known?.value ?? null) === null;
      return needsSample ? sampleOf(type) : (known ?? untyped(texts[number - 1] ?? null));
    };
    const note = (number: number, duckType: string): void => {
      const { type } = columnOf('', duckType);
      if (!found.has(number)) found.set(number, (this.text.quantified.has(number) && arrayOf(type)) || type);
    };
    for (let isDone = false; !isDone;) {
      const parameters: Parameter[] = [];
      const sql = this.text.render(this.numbers.map(argumentFor), placeInList(parameters), marked);
      try {
        for (const [text, type] of await probe.casts(sql, parameters)) note(numberIn(text), String(type));
        isDone = true;
      } catch (error) {
        // Some values are needed to bind the statement, such as a LIMIT's, and the error names the mark.
        const [first = ''] = messageOf(error).split('\n', 1);
        if (!marked.delete(numberIn(first))) throw error;
        if (/ to INT(32|64)$/.test(first)) note(numberIn(first), 'BIGINT');
      }
    }
    [this.inferred, this.inferredIn] = [found, probe.round];
  }
}
