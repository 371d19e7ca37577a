/** Tells whether a task failed because of the query or because of a file, and names the file. */
import { groupBy } from '../../lib/basics/collections.js';
import { NunatakError } from '../../lib/errors.js';
import type { QuerySpec } from '../../lib/protocol/task-spec.js';
import { type Engine, EngineError } from '../../lib/sql/engine.js';
import { fileColumn, readFilesSql } from '../../lib/sql/read-files.js';
import { userError } from '../../lib/sql/errors/user-errors.js';
import type { FileRef, ObjectStore } from '../../lib/storage/object-store.js';
import type { Scan } from './task-reads.js';

/** DuckDB's Parquet reader raises none of these. */
const ABOUT_THE_QUERY = /^(Binder|Catalog|Parser|Conversion|Divide by Zero|Permission)$/i;

/** Tasks were given rows of the file as it was when the query was planned. Of another file, they could miss or repeat some. */
export async function checkUnchanged(storage: ObjectStore, files: readonly FileRef[]): Promise<void> {
  await Promise.all(
    files.map(async ({ location, version }) => {
      const found = await storage.file(location);
      if (!found) {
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
export async function explainFailure(
  engine: Engine,
  spec: QuerySpec,
  scans: readonly Scan[],
  error: unknown,
): Promise<unknown> {
  if (!(error instanceof EngineError)) return error;
  if (ABOUT_THE_QUERY.test(error.type)) {
    // In a stage, columns have the planner's names, which the user has never seen.
    const message = spec.session ? error.message : error.message.replace(/ when casting from source column \w+$/m, '');
    const misfit = await findMisfit(engine, spec, scans, error);
    return misfit ?? userError(new EngineError(error.type, withLocations(message, scans)));
  }
  const corrupt = ({ location }: Scan, { message }: EngineError): NunatakError =>
    new NunatakError('BAD_DATA', `${location} is corrupt: ${withLocations(message, scans).split('\n', 1)[0]}`);
  const named = namedIn(withLocations(error.message, scans), scans);
  if (named) return corrupt(named, error);

  for (const scan of scans) {
    const failure = await failureOfReading(engine, scan, scan.columns.map(fileColumn));
    // A fault of another kind is not what stopped the query.
    if (failure?.type === error.type) return corrupt(scan, failure);
  }
  return userError(error);
}

/** The user knows a file by its location, and not by where the leaf has it. */
function withLocations(message: string, scans: readonly Scan[]): string {
  let text = message;
  for (const { location, path, copy } of scans) {
    for (const alias of [path, copy]) if (alias !== undefined) text = text.replaceAll(alias, () => location);
  }
  return text;
}

/** Finds the plain file with a column whose values do not have the type that the table's files have in common. */
async function findMisfit(
  engine: Engine,
  { inputs }: QuerySpec,
  scans: readonly Scan[],
  error: EngineError,
): Promise<NunatakError | undefined> {
  const reasonOf = ({ message }: EngineError): string => message.split(/\n| when casting from /, 1)[0] ?? '';
  const scansOf = groupBy(scans, ({ location }) => location);
  for (const { stored, select, files } of inputs.flatMap(({ read }) => (read.kind === 'files' ? read.groups : []))) {
    for (const { position } of stored) {
      const cast = select.find((sql) => sql.startsWith(`CAST(${fileColumn(position)} AS `));
      if (cast === undefined) continue;
      for (const scan of files.flatMap(({ location }) => scansOf.get(location) ?? [])) {
        const failure = scan.columns.includes(position) && (await failureOfReading(engine, scan, [cast]));
        if (!failure || reasonOf(failure) !== reasonOf(error)) continue;
        const column = `Column ${scan.schema[position]?.name} of ${scan.location}`;
        return new NunatakError('BAD_DATA', `${column} does not fit the table's other files: ${reasonOf(failure)}`);
      }
    }
  }
  return undefined;
}

/** Evaluates `select` on every row that the task read of one file. */
async function failureOfReading(
  engine: Engine,
  { schema, reads }: Scan,
  select: readonly string[],
): Promise<EngineError | undefined> {
  const values = readFilesSql({
    columns: select.map((_, position) => ({ name: `v${position}`, prototype: 'NULL' })),
    groups: [{ width: schema.length, constants: [], select, files: reads }],
  });
  const outcome = await engine.read(`SELECT max(hash(COLUMNS(*))) FROM (${values})`).catch((cause: unknown) => cause);
  engine.signal?.throwIfAborted();
  return outcome instanceof EngineError ? outcome : undefined;
}

/** One location may begin with another. */
function namedIn(message: string, scans: readonly Scan[]): Scan | undefined {
  return scans
    .filter(({ location }) => message.includes(location))
    .sort((a, b) => b.location.length - a.location.length)[0];
}
