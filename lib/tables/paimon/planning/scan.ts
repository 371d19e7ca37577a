import { present, sum, unique } from '../../../basics/collections.js';
import { repeatInSlices } from '../../../basics/time-slices.js';
import type { Bounds } from '../../bounds.js';
import { PartitionCheck } from '../../partition-check.js';
import { mayMatch, type TablePredicate } from '../../predicate.js';
import type { DataFile, Listing, ScanContext, ScanRequest, Split } from '../../table.js';
import type { Partition } from '../metadata/partitions.js';
import { sqlType } from '../metadata/types.js';
import { bucketTest } from './buckets.js';
import { fileBounds, isKeyColumn, manifestBounds, partitionBounds, picksRows, unitBounds } from './file-bounds.js';
import { fileLocation } from './live-files.js';
import { checkColumn, type ListedManifest, type TableState } from './table-state.js';
import { type Unit, unitsOf } from './units.js';

/** To the planner, a unit is one file. A range of its rows stands for a share of it that tasks can read apart. */
export interface PaimonFile extends DataFile {
  readonly table: TableState;
  readonly unit: Unit;
}

const BATCH_SPLITS = 2048;
/** Above the position of any file of one branch. */
const BRANCH_POSITIONS = 2 ** 50;

/** A later branch gives only the partitions that those before it lack. */
export async function scanBranches(
  branches: readonly TableState[],
  request: ScanRequest,
  context: ScanContext,
): Promise<Listing> {
  for (const table of branches) for (const { position } of request.columns) checkColumn(table, position, 'read');
  context.counts.manifestsTotal += sum(branches, ({ manifests }) => manifests.length);
  const taken = new Set<string>();
  const found: PaimonFile[] = [];
  for (const [index, table] of branches.entries()) {
    const units = (await inWantedPartitions(table, request, context)).filter(
      (it) => !taken.has(it.files[0].partition.key),
    );
    const keeps = unitTest(table, request.predicate, units);
    await repeatInSlices(units.length, context.signal, (at) => {
      const unit = present(units[at], 'a unit');
      const [{ partition, entry }] = unit.files;
      taken.add(partition.key);
      if (!keeps(unit)) return;
      const [position, location] = [index * BRANCH_POSITIONS + unit.position, fileLocation(table, partition, entry)];
      const isDecoded = unit.files.some((it) => /\.(orc|avro)$/.test(it.entry.name));
      found.push({ position, location, isDecoded, storedFiles: unit.files.length, table, unit });
    });
  }
  async function* batches(): AsyncGenerator<Split[]> {
    for (let first = 0; first < found.length; first += BATCH_SPLITS) {
      const splits: Split[] = [];
      await repeatInSlices(Math.min(BATCH_SPLITS, found.length - first), context.signal, (offset) => {
        splits.push(splitOf(present(found[first + offset], 'a file'), request));
      });
      yield splits;
    }
  }
  const [rows, bytes] = [
    sum(found, ({ unit }) => unit.rows),
    sum(found, ({ unit }) => sizeOf(unit) + vectorBytes(unit)),
  ];
  return { atMost: { files: found.length, rows, bytes }, batches: batches() };
}

/** The columns that a merge of these needs beside them. */
export function mergeColumns({ schema, rules: { merge } }: TableState, wanted: readonly number[]): number[] {
  const groups = merge?.groups.filter((it) => it.removesRow || it.members.some((member) => wanted.includes(member)));
  const needed = [...schema.keys, ...(merge?.sequence ?? []), ...(groups ?? []).flatMap(({ sequence }) => sequence)];
  return unique(needed).filter((position) => !wanted.includes(position));
}

/** A partition that may be wanted is in no manifest that is passed over, so its log is whole. */
async function inWantedPartitions(table: TableState, request: ScanRequest, context: ScanContext): Promise<Unit[]> {
  const { schema } = table;
  const mayHold = (manifest: ListedManifest): boolean =>
    mayMatch(request.predicate, manifest.added + manifest.deleted, (position) =>
      manifestBounds(schema, manifest, position),
    );
  const manifests = table.manifests.filter(mayHold);
  context.counts.manifestsOpened += manifests.length;
  const units = await unitsOf(table, manifests, context);
  const partitions = unique(units.map(({ files }) => files[0].partition)).filter((partition) =>
    mayMatch(request.predicate, 1, (position) => partitionBounds(schema, partition, position, 1)),
  );
  const fields = schema.partitionKeys.map((position) => present(schema.fields[position], 'a column'));
  const partitioning = {
    fields: fields.map((field) => ({ ...field, sourceId: field.id, isIdentity: true })),
    key: ({ key }: Partition): string => key,
    texts: ({ texts }: Partition): Partition['texts'] => texts,
  };
  const check = new PartitionCheck(request, schema.fields, context, sqlType);
  const wanted = new Set(await check.filter(partitioning, partitions, (it) => it));
  return units.filter(({ files }) => wanted.has(files[0].partition));
}

/** Overlapping files are kept or ruled out together, since the newest version of a key may be in any of them. */
function unitTest(table: TableState, predicate: TablePredicate, units: readonly Unit[]): (unit: Unit) => boolean {
  const { schema } = table;
  const isInBucket = bucketTest(table, predicate, units);
  const isDecisive = (position: number): boolean => picksRows(table) || isKeyColumn(schema, position);
  return (unit) => {
    const mayHold =
      unit.kind === 'versions'
        ? unit.files.some((file) =>
            mayMatch(predicate, file.entry.rows, (it) => (isDecisive(it) ? fileBounds(schema, file, it) : undefined)),
          )
        : mayMatch(predicate, unit.rows, (position) => unitBounds(table, unit, position));
    return mayHold && unit.files.some(isInBucket);
  };
}

/** Manifests do not give the sizes of columns, so each is taken for an equal share of its file. */
function splitOf(file: PaimonFile, request: ScanRequest): Split {
  const { table, unit } = file;
  const { fields, keys, partitionKeys } = table.schema;
  const share = Math.floor(sizeOf(unit) / (fields.length + keys.length));
  const [bounds, columnBytes]: [(Bounds | undefined)[], (number | undefined)[]] = [[], []];
  const positions = request.columns.map(({ position }) => position);
  for (const position of positions) {
    bounds[position] = unitBounds(table, unit, position);
    columnBytes[position] = partitionKeys.includes(position) ? 0 : share;
  }
  const extraColumns = unit.kind === 'versions' ? mergeColumns(table, positions).length + 1 : 0;
  const extraBytes = share * extraColumns + vectorBytes(unit);
  return { file, firstRow: 0, isWholeFile: true, rows: unit.rows, bounds, columnBytes, extraBytes };
}

function sizeOf({ files }: Unit): number {
  return sum(files, ({ entry }) => entry.size);
}

function vectorBytes({ files }: Unit): number {
  return sum(files, ({ vector }) => vector?.length ?? 0);
}
