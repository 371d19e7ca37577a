/** Tells whether a task failed because of the query or because of a file, and names the file. */
import { NunatakError } from '../../lib/errors.js';
import type { QuerySpec } from '../../lib/protocol/messages.js';
import { type Engine, EngineError } from '../../lib/sql/engine.js';
import { escapeGlob, quoteText } from '../../lib/sql/quote.js';
import { fileColumn, readFilesSql } from '../../lib/sql/read-files.js';
import { userError } from '../../lib/sql/user-errors.js';
import type { ObjectStore } from '../../lib/storage/object-store.js';
import type { FilesRead } from '../../lib/tables/files/files-read.js';

export interface TableFile {
  readonly location: string;
  readonly version?: string;
  readonly width: number;
  readonly rows?: readonly [number, number];
}

/** DuckDB's Parquet reader raises none of these. */
const ABOUT_THE_QUERY = /^(Binder|Catalog|Parser|Conversion|Divide by Zero|Permission)$/i;

function groupsOf({ inputs }: QuerySpec): FilesRead['groups'] {
  return inputs.flatMap(({ read }) => (read.kind === 'files' ? read.groups : []));
}

export function tableFilesOf(spec: QuerySpec): TableFile[] {
  return groupsOf(spec).flatMap(({ width, files }) => files.map((file) => ({ ...file, width })));
}

/** Tasks were given rows of the file as it was when the query was planned. Of another file, they could miss or repeat some. */
export async function checkUnchanged(storage: ObjectStore, files: readonly TableFile[]): Promise<void> {
  await Promise.all(
    [...new Map(files.map((file) => [file.location, file.version]))].map(async ([location, version]) => {
      const found = await storage.stat(location);
      if (!found || !('version' in found)) {
        throw new NunatakError(
          'BAD_DATA',
          `${location} was removed while the query ran, or is not at that path on every leaf`,
        );
      }
      if (found.version !== version)
        throw new NunatakError('CONFLICT', `${location} changed while the query ran. Run it again.`);
    }),
  );
}

/** DuckDB often does not say in which file it met a broken page, so each of the task's files is then read on its own. */
export async function explainFailure(engine: Engine, spec: QuerySpec, error: unknown): Promise<unknown> {
  if (!(error instanceof EngineError)) return error;
  if (ABOUT_THE_QUERY.test(error.type)) {
    // In a stage, columns have the planner's names, which the user has never seen.
    const message = spec.session ? error.message : error.message.replace(/ when casting from source column \w+$/m, '');
    return (await findMisfit(engine, spec, error)) ?? userError(new EngineError(error.type, message));
  }
  if (/No space left on device/.test(error.message)) {
    return new NunatakError('LIMIT_EXCEEDED', "A leaf's disk is full. Give it more room with --scratch-dir.");
  }
  const corrupt = (location: string, { message }: EngineError): NunatakError =>
    new NunatakError('BAD_DATA', `${location} is corrupt: ${message.split('\n', 1)[0]}`);
  const files = tableFilesOf(spec);
  const named = files.find(({ location }) => error.message.includes(location));
  if (named) return corrupt(named.location, error);

  for (const { location, width, rows } of files) {
    const select = Array.from({ length: width }, (_, position) => fileColumn(position));
    const failure = await failureOfReading(engine, { location, width, rows }, select);
    // A fault in a column that the query does not read is not what stopped it.
    if (failure?.type === error.type) return corrupt(location, failure);
  }
  return userError(error);
}

/** Finds the file with a column whose values do not have the type that the table's files have in common. */
async function findMisfit(engine: Engine, spec: QuerySpec, error: EngineError): Promise<NunatakError | undefined> {
  const reasonOf = ({ message }: EngineError): string => message.split(/\n| when casting from /, 1)[0] ?? '';
  for (const { width, select, files } of groupsOf(spec)) {
    for (let position = 0; position < width; position++) {
      const cast = select.find((sql) => sql.startsWith(`CAST(${fileColumn(position)} AS `));
      if (cast === undefined) continue;
      for (const { location, rows } of files) {
        const failure = await failureOfReading(engine, { location, width, rows }, [cast]);
        if (!failure || reasonOf(failure) !== reasonOf(error)) continue;
        const file = await engine.read(`FROM read_parquet(${quoteText(escapeGlob(location))}) LIMIT 0`);
        const column = `Column ${file.columnName(position)} of ${location}`;
        return new NunatakError('BAD_DATA', `${column} does not fit the table's other files: ${reasonOf(failure)}`);
      }
    }
  }
  return undefined;
}

/** Evaluates `select` on every row that the task was given of one file. */
async function failureOfReading(
  engine: Engine,
  { location, width, rows }: Omit<TableFile, 'version'>,
  select: readonly string[],
): Promise<EngineError | undefined> {
  const values = readFilesSql({
    columns: select.map((_, position) => ({ name: `v${position}`, prototype: 'NULL' })),
    groups: [{ width, constants: [], select, files: [{ path: location, rows }] }],
  });
  const outcome = await engine.read(`SELECT max(hash(COLUMNS(*))) FROM (${values})`).catch((cause: unknown) => cause);
  engine.signal?.throwIfAborted();
  return outcome instanceof EngineError ? outcome : undefined;
}
