import { present, sum } from '../../../basics/collections.js';
import { repeatInSlices } from '../../../basics/time-slices.js';
import { NunatakError } from '../../../errors.js';
import { LIMITS } from '../../../limits.js';
import type { Bounds } from '../../bounds.js';
import { type Field, typeRefusal } from '../../fields/field.js';
import { PartitionCheck } from '../../partition-check.js';
import type { DataFile, Listing, ScanContext, ScanRequest, Split } from '../../table.js';
import type { Column } from '../manifests/columnar.js';
import { CONTENT, type Manifest, ROW_FORMATS } from '../manifests/manifest.js';
import { leavesOf } from '../metadata/schema.js';
import { DeleteIndex, type DeleteTarget } from './delete-index.js';
import { partitionBounds, statisticsOf } from './file-bounds.js';
import { Pruner } from './pruner.js';
import { type ListedManifest, type TableState } from './table-state.js';

export interface IcebergFile extends DataFile, DeleteTarget {
  readonly size: number;
  readonly rows: number;
  /** Absent when none can apply. */
  readonly deletes: DeleteIndex | undefined;
}

const BATCH_ENTRIES = 2048;

export function scanTable(table: TableState, request: ScanRequest, context: ScanContext): Listing {
  for (const { position } of request.columns) checkReadable(table, present(table.fields[position], 'a column'));
  const pruner = new Pruner(request, table.fields);
  const check = new PartitionCheck(request, table.fields, context);
  const kept = table.manifests.filter(({ partitioning, summaries }) => pruner.keepsManifest(partitioning, summaries));
  const data = kept.filter(({ holdsDeletes }) => !holdsDeletes);
  const deleteManifests = kept.filter(({ holdsDeletes }) => holdsDeletes);
  context.counts.manifestsTotal += table.manifests.length;

  async function* batches(): AsyncGenerator<Split[]> {
    if (data.length === 0) return;
    let deletes: DeleteIndex | undefined;
    for await (const [listed, manifest] of table.loader.load(deleteManifests, context)) {
      await (deletes ??= new DeleteIndex(table.paths)).add(listed, manifest, context.signal);
    }
    for await (const [listed, manifest] of table.loader.load(data, context)) {
      const splitAt = splitter(table, listed, manifest, { request, pruner, deletes });
      for (let first = 0; first < manifest.rows; first += BATCH_ENTRIES) {
        const splits: Split[] = [];
        await repeatInSlices(Math.min(BATCH_ENTRIES, manifest.rows - first), context.signal, (offset) => {
          const split = splitAt(first + offset);
          if (split) splits.push(split);
        });
        yield await check.filter(listed.partitioning, splits, ({ file }) => (file as IcebergFile).partition);
      }
    }
  }
  const [files, rows] = [sum(data, (it) => it.files), sum(data, (it) => it.rows)];
  return { atMost: { files, rows, bytes: files === 0 ? 0 : totalBytes(table) }, batches: batches() };
}

function checkReadable({ name }: TableState, field: Field): void {
  const refusal = typeRefusal(field);
  if (refusal)
    throw new NunatakError('UNSUPPORTED', `Cannot read the column ${field.name} of ${name.name}. ${refusal}`);
}

/** Only the summary has it, which is believed where its other totals agree with the list. */
function totalBytes({ record, manifests }: TableState): number {
  const total = (name: string): number => Number(record?.summary[`total-${name}`]);
  const data = manifests.filter(({ holdsDeletes }) => !holdsDeletes);
  const agrees = total('data-files') === sum(data, (it) => it.files) && total('records') === sum(data, (it) => it.rows);
  return agrees && total('files-size') > 0 ? total('files-size') : Infinity;
}

/** Makes the split for an entry of the manifest, unless no wanted row can be in its file. */
function splitter(
  table: TableState,
  listed: ListedManifest,
  manifest: Manifest,
  { request, pruner, deletes }: { request: ScanRequest; pruner: Pruner; deletes?: DeleteIndex },
): Column<Split> {
  const { partitioning } = listed;
  const partition = partitioning.columns(manifest, listed.location);
  const keeps = pruner.fileTest(manifest, partitioning, partition);
  const [paths, checkFormat] = [manifest.text('file_path'), manifest.formatCheck()];
  const [counts, sizes] = [manifest.count('record_count'), manifest.count('file_size_in_bytes')];
  const [contents, sequences] = [manifest.count('content'), manifest.count('sequence_number')];
  const bytesOf = columnSizes(manifest, table.fields);
  const columns = request.columns.map(({ position }) => ({
    position,
    bounds: boundsOf(listed, manifest, present(table.fields[position], 'a column')),
    bytes: bytesOf(position),
  }));
  const keySizes = new Map<number, Column<number>>();
  const keyBytes = (id: number, row: number): number => {
    if (!keySizes.has(id)) {
      const position = table.fields.findIndex((field) => leavesOf(field).some((leaf) => leaf.id === id));
      const size = position < 0 ? manifest.statistic('column_sizes', id) : bytesOf(position);
      keySizes.set(id, columns.some((column) => column.position === position) ? () => 0 : size);
    }
    return keySizes.get(id)?.(row) ?? 0;
  };
  return (row) => {
    if (!manifest.isLive(row)) return undefined;
    if ((contents(row) ?? CONTENT.data) !== CONTENT.data) {
      throw new NunatakError('BAD_DATA', `The manifest ${listed.location} is listed as data, but holds delete files`);
    }
    const rows = counts(row) ?? 0;
    if (rows === 0 || !keeps(row, rows)) return undefined;
    const recordedPath = paths(row) ?? '';
    const location = table.paths.resolve(recordedPath);
    const file: IcebergFile = {
      position: listed.index * LIMITS.manifestEntries + row,
      location,
      isDecoded: checkFormat(row, ROW_FORMATS, location) !== 'PARQUET',
      recordedPath,
      size: sizes(row) ?? 0,
      rows,
      sequence: sequences(row) ?? listed.sequence,
      partitioning,
      partition: partition.map((column) => column(row)),
      deletes,
    };
    const [bounds, columnBytes]: [(Bounds | undefined)[], (number | undefined)[]] = [[], []];
    for (const column of columns) {
      bounds[column.position] = column.bounds(row);
      columnBytes[column.position] = column.bytes(row);
    }
    const extraBytes = deletes && deletes.charge(file) + sum(deletes.keysOf(file), (id) => keyBytes(id, row));
    return { file, firstRow: 0, isWholeFile: true, rows, bounds, columnBytes, extraBytes };
  };
}

/** A column's bounds in each file. An identity partition gives them exactly, and even where the file lacks the column. */
export function boundsOf({ partitioning, location }: ListedManifest, manifest: Manifest, field: Field): Column<Bounds> {
  const place = partitioning.fields.findIndex(({ sourceId, isIdentity }) => isIdentity && sourceId === field.id);
  const identity = partitioning.fields[place];
  if (!identity) return statisticsOf(manifest, field);
  const [values, rows] = [
    present(partitioning.columns(manifest, location)[place], 'a column'),
    manifest.count('record_count'),
  ];
  return (row) => partitionBounds(identity, values(row), rows(row) ?? 0);
}

/** The columns whose sizes are not recorded share what the others leave of the file. */
function columnSizes(manifest: Manifest, fields: readonly Field[]): (position: number) => Column<number> {
  const known: Column<number>[] = [];
  const recorded = (position: number): Column<number> =>
    (known[position] ??= total(
      leavesOf(present(fields[position], 'a column')).map(({ id }) => manifest.statistic('column_sizes', id)),
    ));
  const fileSizes = manifest.count('file_size_in_bytes');
  let [sharedRow, share] = [-1, 0];
  const shareOf = (row: number): number => {
    if (row === sharedRow) return share;
    let [left, sharers] = [fileSizes(row) ?? 0, 0];
    for (let position = 0; position < fields.length; position++) {
      const size = recorded(position)(row);
      if (size === undefined) sharers++;
      else left -= size;
    }
    sharedRow = row;
    return (share = Math.max(0, Math.floor(left / sharers)));
  };
  return (position) => {
    const own = recorded(position);
    return (row) => own(row) ?? shareOf(row);
  };
}

function total(columns: readonly Column<number>[]): Column<number> {
  if (columns.length === 1) return present(columns[0], 'a column');
  return (row) => sum(columns, (column) => column(row) ?? 0) || undefined;
}
