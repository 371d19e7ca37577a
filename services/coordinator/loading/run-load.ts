import { present } from '../../../lib/basics/collections.js';
import { didYouMean } from '../../../lib/basics/suggest.js';
import { NunatakError } from '../../../lib/errors.js';
import { LIMITS } from '../../../lib/limits.js';
import { foldName, quoteText } from '../../../lib/sql/quote.js';
import { Composer } from '../../../lib/sql/writing/composer.js';
import type { TargetColumn } from '../../../lib/sql/writing/target-columns.js';
import { UploadStore, withSentNames } from '../../../lib/storage/upload.js';
import type { CatalogChanges } from '../../../lib/tables/catalogs/catalog-changes.js';
import { parseTableOptions } from '../../../lib/tables/files/table-options.js';
import { icebergType, IN_MICROSECONDS } from '../../../lib/tables/iceberg/writing/iceberg-types.js';
import type { WritableTable } from '../../../lib/tables/iceberg/writing/writable-table.js';
import { requestFor } from '../../../lib/tables/parts-of-table.js';
import type { Snapshot } from '../../../lib/tables/table.js';
import type { BoundTables } from '../planning/bind-tables.js';
import { Composition } from '../planning/composition.js';
import type { Outcome } from '../statement-runner.js';
import { commitChange, done } from '../writing/statements/commit-change.js';
import { LostRace } from '../writing/statements/lost-race.js';
import { changesOf, targetOf } from '../writing/statements/target.js';
import type { WriteTools } from '../writing/statements/write-tools.js';
import type { LoadOrder } from './load-order.js';

/** No table can have it, so an upload is never taken for one. */
const SOURCE_NAME = '$upload';

/** Makes a table of the uploaded files, or appends them by the names of their columns. It is one commit. */
export async function runLoad(order: LoadOrder, toolsWith: (composer: Composer) => WriteTools): Promise<Outcome> {
  try {
    return await load(order, toolsWith(new Composer('', [], undefined)));
  } catch (error) {
    if (!(error instanceof NunatakError) || withSentNames(error.message) === error.message) throw error;
    throw new NunatakError(error.code, withSentNames(error.message));
  }
}

async function load(order: LoadOrder, tools: WriteTools): Promise<Outcome> {
  const { queries, services, writer, began } = tools;
  const changes = await changesOf(tools);
  const existing = await changes.openOrMakeRoom(order.table);
  // The upload of a job that has committed may be gone.
  const earlier = existing?.commitOf(writer.id);
  if (earlier) return done(earlier.rowsAffected);

  const source = await sourceOf(order, existing && targetOf(existing).columns, tools);
  const table = existing ?? (await newTable(changes, order, source, tools));
  const committed = table.commitOf(writer.id);
  if (committed) return done(committed.rowsAffected);
  const list = valuesFor(targetOf(table).columns, source, table.name.name);
  if (source.rows === 0)
    return done(existing ? 0 : await commitChange(table, { kind: 'rows', added: [], rowsAffected: 0 }, tools));
  const prepared = await services.preparer.prepareBound(selectFrom(source, list), writer.signal);
  const { files, rows } = await queries.write(prepared, { table, inserts: true, deletes: false }, began);
  return done(await commitChange(table, { kind: 'rows', added: files, rowsAffected: rows }, tools));
}

async function sourceOf(
  { upload, options }: LoadOrder,
  wanted: readonly TargetColumn[] | undefined,
  { services: { files, cluster }, schema, writer }: WriteTools,
): Promise<Snapshot> {
  const snapshot = await files.uploaded({ ...schema, name: SOURCE_NAME }, new UploadStore(cluster.shuffle, upload), {
    options: parseTableOptions(options),
    wanted,
    mostUnpackedBytes: LIMITS.unpackedLoadBytes,
    signal: writer.signal,
  });
  const signed = { ...upload, pass: cluster.passFor(upload.run) };
  return { ...snapshot, describeRead: (request) => ({ ...snapshot.describeRead(request), upload: signed }) };
}

async function newTable(
  changes: CatalogChanges,
  order: LoadOrder,
  source: Snapshot,
  tools: WriteTools,
): Promise<WritableTable> {
  const bound = selectFrom(source, ['*']);
  const given = await tools.services.preparer.columnsOf(bound, tools.writer.signal, bound.query);
  const columns = source.columns.map(({ name }, at) => ({
    name,
    isRequired: false,
    type: icebergType(name, present(given[at]?.type.storage, 'a type'), IN_MICROSECONDS),
  }));
  const table = await changes
    .stageTable(order.table, { columns, partitionBy: [], properties: {} }, 'fail')
    .catch((error: unknown) => {
      // Another has made the table meanwhile, so the next run appends.
      throw error instanceof NunatakError && error.message.includes(' already exists') ? new LostRace(error) : error;
    });
  return present(table, 'a new table');
}

/** The source's columns are `c0`, `c1` and so on. */
function selectFrom(source: Snapshot, list: readonly string[]): BoundTables {
  const composition = new Composition();
  const from = composition.from(source, requestFor(source.columns.map((_, at) => at)).columns);
  return composition.bound(`SELECT ${list.join(', ')} FROM ${from}`, 'UTC', true);
}

/** SQL for each column of the table. A value of another type must come back the same when it is cast there and back. */
function valuesFor(columns: readonly TargetColumn[], source: Snapshot, table: string): string[] {
  const known = new Set(columns.map(({ name }) => foldName(name)));
  const stray = source.columns.find(({ name }) => !known.has(foldName(name)));
  if (stray) {
    const hint = didYouMean(
      stray.name,
      columns.map(({ name }) => name),
    );
    const advice = "Add it with ALTER TABLE, or name a CSV file's columns with the table option columns.";
    throw new NunatakError(
      'INVALID_QUERY',
      `The table ${table} has no column ${stray.name}, which the files have.${hint} ${advice}`,
    );
  }
  const given = new Map(source.columns.map(({ name, type }, at) => [foldName(name), { value: `c${at}`, type }]));
  return columns.map(({ name, type }, at) => {
    const { value = 'NULL', type: own = type } = given.get(foldName(name)) ?? {};
    if (own === type) return `CAST(${value} AS ${type}) AS v${at}`;
    const cast = `TRY_CAST(${value} AS ${type})`;
    const message = `${quoteText(`The column ${name} has the type ${type}, which cannot hold `)} || left(CAST(${value} AS VARCHAR), 100) || ' as it is'`;
    return `CASE WHEN TRY_CAST(${cast} AS ${own}) IS NOT DISTINCT FROM ${value} THEN ${cast} ELSE error(${message}) END AS v${at}`;
  });
}
