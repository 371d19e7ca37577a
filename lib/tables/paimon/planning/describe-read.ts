import { groupBy, present, unique } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import type { Field } from '../../fields/field.js';
import { encodePredicate, mayMatch, type TablePredicate } from '../../predicate.js';
import type { FileShare, ReadRequest } from '../../table.js';
import { hasPrimitive, needsNanoseconds } from '../metadata/types.js';
import type { BranchRead, DataFileRead, PaimonRead, UnitRead } from '../paimon-read.js';
import { fileBounds, holderOf, isKeyColumn, storedField } from './file-bounds.js';
import { sliceOf } from './key-slices.js';
import { fileLocation, type LiveFile } from './live-files.js';
import { mergeColumns, type PaimonFile } from './scan.js';
import { checkColumn, type TableState } from './table-state.js';
import type { Unit } from './units.js';

const FORMATS = ['parquet', 'orc', 'avro'];
const LEGACY_INSTANTS = 'orc.timestamp-ltz.legacy.type';
const ROW_TRACKING_COLUMNS = ['_ROW_ID', '_SEQUENCE_NUMBER'];

type Share = FileShare<PaimonFile>;

export function describeRead(tableId: string, request: ReadRequest): PaimonRead {
  const byBranch = groupBy(request.files as readonly Share[], ({ file }) => file.table);
  const branches = [...byBranch].map(([table, shares]) => branchRead(table, shares, request));
  return { kind: 'paimon', tableId, predicate: encodePredicate(request.predicate), branches };
}

function branchRead(table: TableState, shares: readonly Share[], request: ReadRequest): BranchRead {
  const { schema, rules } = table;
  const merges = shares.some(({ file }) => file.unit.kind === 'versions');
  const positions = [...request.columns, ...(merges ? mergeColumns(table, request.columns) : [])];
  const columns = positions.map((position) => ({ position, field: present(schema.fields[position], 'a column') }));
  const schemas: BranchRead['schemas'] = [];
  const indexes = new Map<string, number>();

  /** `held` are the columns to take from the file, if not all. */
  const describe = (file: LiveFile, held?: readonly number[]): DataFileRead => {
    const { entry, partition, vector } = file;
    const location = fileLocation(table, partition, entry);
    checkFile(table, file, location);
    const key = JSON.stringify([entry.schemaId, entry.writtenColumns, held]);
    if (!indexes.has(key)) {
      const taken = columns.filter(({ position }) => held?.includes(position) ?? true);
      const fields = taken.flatMap(({ field }) => storedField(file, field.id) ?? []);
      const hasNanoseconds = fields.some(({ type }) => needsNanoseconds(type));
      indexes.set(key, schemas.push({ fields, hasNanoseconds }) - 1);
    }
    const mayRetract = (rules.merge && entry.retractions !== 0) || undefined;
    const index = present(indexes.get(key), 'a schema');
    if (/\.orc$/i.test(entry.name)) checkInstants(table, present(schemas[index], 'a schema').fields, location);
    return { location, size: entry.size, totalRows: entry.rows, schema: index, vector, mayRetract };
  };

  const units = shares.flatMap(({ file: { unit }, rows }): UnitRead[] => {
    const partition = unit.files[0].partition.texts;
    if (unit.kind === 'file') return [{ kind: 'file', partition, files: [describe(unit.files[0])], rows }];
    if (unit.kind === 'columns') {
      const files = [...columnFiles(table, unit, request.columns)].map(([file, held]) => describe(file, held));
      // A share's edges move to those of row groups, and every share of one scan takes the same file.
      return [{ kind: files.length === 1 ? 'file' : 'columns', partition, files, rows }];
    }
    for (const position of positions) checkColumn(table, position, 'merge');
    const { slice, predicate } = rows ? sliceOf(schema, unit, rows) : {};
    const files = withKeys(table, unit, [request.predicate, ...(predicate ? [predicate] : [])]).map((it) =>
      describe(it),
    );
    return files.length === 0
      ? []
      : [{ kind: files.length === 1 && !slice ? 'file' : 'versions', partition, files, slice }];
  });
  const { partitionKeys, keys } = schema;
  return { columns, partitionKeys, keys, merge: merges ? rules.merge : undefined, schemas, units };
}

/** Only tests of the key may rule out a file: any other would bring back the versions that its rows replace. */
function withKeys({ schema }: TableState, { files }: Unit, operands: readonly TablePredicate[]): LiveFile[] {
  return files.filter((file) =>
    mayMatch({ kind: 'and', operands }, file.entry.rows, (position) =>
      isKeyColumn(schema, position) ? fileBounds(schema, file, position) : undefined,
    ),
  );
}

/** The files to read, each with the columns of which it has the newest values. */
function columnFiles(
  { name, schema }: TableState,
  { files }: Unit,
  wanted: readonly number[],
): Map<LiveFile, number[]> {
  const [first] = files;
  const odd = files.find(
    ({ entry, vector }) => vector ?? (entry.firstRowId !== first.entry.firstRowId || entry.rows !== first.entry.rows),
  );
  if (odd) {
    const what = `${odd.entry.name} of ${name} ${odd.vector ? 'has a deletion vector' : "has only some of another file's rows"}`;
    throw new NunatakError('UNSUPPORTED', `${what}, which is not supported with data-evolution.enabled`);
  }
  const stored = unique(wanted).filter((it) => !schema.partitionKeys.includes(it) && holderOf(schema, files, it));
  if (stored.length === 0) return new Map([[first, []]]);
  return groupBy(stored, (position) => present(holderOf(schema, files, position), 'a file'));
}

function checkFile({ rules }: TableState, { entry, schema }: LiveFile, location: string): void {
  const refuse = (what: string): never => {
    throw new NunatakError('UNSUPPORTED', `${location} ${what}, which is not supported`);
  };
  const format = /\.([^.]+)$/.exec(entry.name)?.[1]?.toLowerCase();
  if (format && !FORMATS.includes(format)) refuse(`has the file.format ${format}`);
  if (!entry.writtenColumns) return;
  if (rules.merge) refuse('holds only some columns of a table with a primary key');
  const known = new Set([...ROW_TRACKING_COLUMNS, ...schema.fields.map(({ name }) => name)]);
  const part = entry.writtenColumns.find((name) => !known.has(name));
  if (part !== undefined) refuse(`holds ${part}, a part of a column`);
}

/** Paimon's legacy form shifts an instant by the time zone of the writer's JVM. A partition's value is the manifest's. */
function checkInstants({ schema, options }: TableState, stored: readonly Field[], location: string): void {
  const shifted = stored.find(
    ({ id, type }) =>
      hasPrimitive(type, (it) => it.startsWith('timestamptz')) &&
      !schema.partitionKeys.some((position) => schema.fields[position]?.id === id),
  );
  if (!shifted || !options.flag(LEGACY_INSTANTS, true)) return;
  throw new NunatakError(
    'UNSUPPORTED',
    `${location} holds ${shifted.name} shifted by its writer's time zone, since ${LEGACY_INSTANTS} is true unless set. ` +
      'That is not supported. If all writers of the table ran in UTC, set the option to false.',
  );
}
