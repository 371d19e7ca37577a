import { createHash } from 'node:crypto';
import pLimit from 'p-limit';
import { abortable } from '../../basics/abortable.js';
import { allOrNone } from '../../basics/all-or-none.js';
import { present, sum } from '../../basics/collections.js';
import { formatSize } from '../../basics/sizes.js';
import { didYouMean } from '../../basics/suggest.js';
import type { BudgetedCache, MemoryBudget } from '../../cache/budget/memory-budget.js';
import { NunatakError } from '../../errors.js';
import { foldName, quoteText } from '../../sql/quote.js';
import { fileColumn } from '../../sql/read-files.js';
import { fetchRange } from '../../storage/mirror.js';
import type { StoredObject } from '../../storage/object-store.js';
import { readableType } from '../files/column-list.js';
import type { Examination, Examined, FileFormat, FileSchema } from '../files/file-format.js';
import { TABLE_OPTION_NAMES, type TableOptionName, type TableOptions } from '../files/table-options.js';
import { describeTextRead, type TextFile } from './describe-read.js';
import { type SettledColumn, settleTypes } from './settle-types.js';
import { type FileRequest, type SurveyedFile, surveyFile } from './survey-file.js';
import type { FileSyntax, SurveyedColumn } from './survey.js';
import { storedBytes } from './text-stream.js';

/** For each table. One thread parses them all, so more would only wait for a store together. */
const CONCURRENT_FILES = 8;
const JSON_OPTIONS = ['encoding', 'nullText', 'dateFormat', 'timestampFormat', 'types'] as const;
/** Roughly what each takes in memory. */
const [FILE_BYTES, COLUMN_BYTES, PART_BYTES, MARK_BYTES] = [2000, 1500, 300, 50];

/**
 * CSV or JSON files. DuckDB would guess their layout and types from a sample, and drop or change what does not fit its guess.
 * So each version of a file is read once in full here, and leaves then tell DuckDB's reader everything.
 */
export class TextFiles implements FileFormat {
  readonly optionNames: readonly TableOptionName[];
  private readonly surveys: BudgetedCache<SurveyedFile>;
  /** The surveys under way, which another query waits for. They never reject. */
  private readonly running = new Map<string, Promise<unknown>>();

  constructor(
    private readonly kind: FileSyntax['kind'],
    memory: MemoryBudget,
  ) {
    this.optionNames = kind === 'csv' ? TABLE_OPTION_NAMES : JSON_OPTIONS;
    this.surveys = memory.cache('text_files');
  }

  async examine(objects: readonly StoredObject[], examination: Examination): Promise<Examined> {
    const { options, signal, wanted = [] } = examination;
    const types = new Map(
      [...wanted, ...(options.types ?? [])].map((it) => [foldName(it.name), readableType(it.type)]),
    );
    const typeOf = (column: string): string | undefined => types.get(foldName(column));
    const [supply, count, limit] = [examination.supplyOf('data'), counter(examination), pLimit(CONCURRENT_FILES)];
    const asked = JSON.stringify([options, [...types]]);
    const surveyed = await allOrNone(objects, signal, (object, stop) =>
      limit(async () => {
        const { location, size, version, path } = object;
        const usualDelimiter = options.format === 'tsv' || /\.(tsv|tab)(\.gz)?$/i.test(path) ? '\t' : ',';
        const request = { kind: this.kind, options, typeOf, usualDelimiter, count, signal: stop };
        const bytes = storedBytes((range) => fetchRange(supply, { location, size, version }, range, stop), size);
        const key = JSON.stringify([location, version, usualDelimiter, asked]);
        return { object, ...(await this.once(key, stop, () => surveyFile(location, bytes, request))) };
      }),
    );
    if (this.kind === 'csv' && options.header === undefined) checkHeaders(surveyed);
    const found = surveyed.flatMap(({ object: { location }, survey }) =>
      (survey?.columns ?? []).map((column) => ({ ...column, location })),
    );
    const settled = settleTypes(found, typeOf);
    checkColumns(settled, objects, options);
    const files = surveyed.map(({ object, survey, isGzipped, encoding }) => {
      const columns = (survey?.columns ?? []).map((own) => ({
        own,
        ...present(settled.get(foldName(own.name)), 'a type'),
      }));
      const width = survey?.syntax.kind === 'csv' ? survey.syntax.dialect.width : Math.max(1, columns.length);
      const keys = columns.map(({ own, storedType }): [string, string] => [own.name, storedType]);
      const rows = survey?.rows ?? 0;
      const stretches = [{ rows, sizeOf: () => ({ bytes: Math.ceil(object.size / Math.max(1, columns.length)) }) }];
      const text: TextFile | undefined = survey && { survey, isGzipped, encoding, keys };
      const schema = schemaOf(width, columns, options);
      const readAs = createHash('sha256').update(asked).update(schema.id).digest('base64');
      return { object, schema, stretches, readAs, text };
    });
    return {
      columns: [...settled.values()].map(({ name, type }) => ({ name, type })),
      files,
      memoryBytes: sum(surveyed, memoryOf),
      describeRead: (request) =>
        describeTextRead(request, ({ position }) => present(files[position]?.text, 'a survey')),
    };
  }

  private async once(key: string, signal: AbortSignal, survey: () => Promise<SurveyedFile>): Promise<SurveyedFile> {
    for (let other; (other = this.running.get(key));) await abortable(other, signal);
    signal.throwIfAborted();
    const known = this.surveys.get(key);
    if (known) return known;
    const made = survey()
      .then((file) => {
        this.surveys.set(key, file, key.length + memoryOf(file));
        return file;
      })
      .finally(() => this.running.delete(key));
    this.running.set(key, Promise.allSettled([made]));
    return made;
  }
}

function counter({ mostUnpackedBytes: most = Infinity }: Examination): FileRequest['count'] {
  let total = 0;
  return (bytes) => {
    if ((total += bytes) <= most) return;
    throw new NunatakError('LIMIT_EXCEEDED', `The files unpack to more than ${formatSize(most)}. Load them in parts.`);
  };
}

/** A file of only text cannot show by itself that it has no header. Spark and Hive write none, and nor does `split`. */
function checkHeaders(files: readonly (SurveyedFile & { readonly object: StoredObject })[]): void {
  const [first, ...others] = files.flatMap(({ object, survey }) => (survey ? [{ ...object, ...survey }] : []));
  const names = new Set(first?.columns.map(({ name }) => foldName(name)));
  const stray = others.find(({ columns }) => {
    const shared = columns.filter(({ name }) => names.has(foldName(name)));
    const isAllText = columns.every(({ profile }) => !profile.first || profile.candidates.length === 0);
    return isAllText && 2 * shared.length < Math.min(names.size, columns.length);
  });
  if (!stray) return;
  throw new NunatakError(
    'BAD_DATA',
    `${stray.location} begins with other names than ${first?.location}, so they may be rows of data. Set the table option header to true or false.`,
  );
}

function checkColumns(
  settled: ReadonlyMap<string, SettledColumn>,
  objects: readonly StoredObject[],
  options: TableOptions,
): void {
  const files = `${objects[0]?.location}${objects.length > 1 ? " and the table's other files" : ''}`;
  if (settled.size === 0) throw new NunatakError('BAD_DATA', `There is no header and no value in ${files}`);
  const stray = options.types?.find(({ name }) => !settled.has(foldName(name)));
  if (!stray) return;
  const hint = didYouMean(
    stray.name,
    [...settled.values()].map(({ name }) => name),
  );
  throw new NunatakError(
    'BAD_DATA',
    `The table option types names ${stray.name}, which is no column of ${files}.${hint}`,
  );
}

function schemaOf(
  width: number,
  settled: readonly (SettledColumn & { readonly own: SurveyedColumn })[],
  { nullText }: TableOptions,
): FileSchema {
  const columns = settled.map(({ name, type, storedType, choice, own: { position, profile } }) => {
    const stored = fileColumn(position);
    if (storedType !== 'VARCHAR') return { name, type, position, sql: `CAST(${stored} AS ${type})` };
    const field = nullText === undefined ? stored : `nullif(${stored}, ${quoteText(nullText)})`;
    // DuckDB would hand a query's cast of a bare column to its reader, where TRY_CAST fails as CAST does.
    if (type === 'VARCHAR') return { name, type, position, sql: `CASE WHEN ${stored} IS NOT NULL THEN ${field} END` };
    const sql = choice?.reading.sqlFor(profile.textSql(field), choice.verdict) ?? `CAST(NULL AS ${type})`;
    return { name, type, position, sql };
  });
  return { id: JSON.stringify([width, columns]), width, columns };
}

function memoryOf({ survey }: SurveyedFile): number {
  const columns = sum(survey?.columns ?? [], ({ nested }) => COLUMN_BYTES + PART_BYTES * (nested?.size ?? 0));
  return FILE_BYTES + columns + MARK_BYTES * (survey?.marks.length ?? 0);
}
