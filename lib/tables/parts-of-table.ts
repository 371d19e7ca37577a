/** Finds a snapshot's splits, and makes a table of just some of their rows. */
import { randomUUID } from 'node:crypto';
import { present, sum } from '../basics/collections.js';
import type { Piece } from '../planner/tasks/pieces.js';
import { ANY_ROW } from './predicate.js';
import type { DataFile, FileShare, ScanContext, ScanRequest, Snapshot, Split } from './table.js';

type ListingTools = Pick<ScanContext, 'signal' | 'useEngine'>;

/** Of every row, with the bounds and sizes of these columns. */
export function requestFor(positions: readonly number[]): ScanRequest {
  const columns = positions.map((position) => ({ id: `c${position}`, position }));
  return { columns, conditions: [], predicate: ANY_ROW };
}

/** Outside any query's counts. */
export async function* splitsOf(
  table: Snapshot,
  request: ScanRequest,
  tools: ListingTools,
): AsyncGenerator<readonly Split[]> {
  const counts = { manifestsTotal: 0, manifestsOpened: 0, manifestsParsed: 0 };
  yield* (await table.scan(request, { ...tools, counts })).batches;
}

/** The pieces come from the table's own scans. Each is a file of the new table, whose scans rule out none. */
export function tableOfPieces(table: Snapshot, pieces: readonly Piece<Split>[]): Snapshot {
  const splits = pieces.map(({ unit, from, to }, position): Split => {
    const part = (bytes = 0): number => Math.ceil((bytes * (to - from)) / unit.rows);
    const file: DataFile = { position, location: unit.file.location, isDecoded: unit.file.isDecoded };
    const sizes = {
      columnBytes: unit.columnBytes.map(part),
      decodedBytes: unit.decodedBytes?.map(part),
      extraBytes: part(unit.extraBytes),
    };
    return { file, firstRow: 0, rows: to - from, bounds: [], ...sizes };
  });
  const shareOf = ({ file, rows }: FileShare): FileShare => {
    const { unit, from, to } = present(pieces[file.position], 'a piece');
    const [first, end] = rows ?? [0, to - from];
    const range = [unit.firstRow + from + first, unit.firstRow + from + end] as const;
    return { file: unit.file, rows: unit.isWholeFile && end - first === unit.rows ? undefined : range };
  };
  const rows = sum(splits, (it) => it.rows);
  const bytes = sum(splits, ({ columnBytes }) => sum(columnBytes, (it) => it ?? 0));
  return {
    ...table,
    version: `${table.version} ${randomUUID()}`,
    rows,
    fileCount: splits.length,
    isCounted: false,
    lineage: undefined,
    scan: () => Promise.resolve({ atMost: { files: splits.length, rows, bytes }, batches: [splits] }),
    describeRead: (request) => table.describeRead({ ...request, files: request.files.map(shareOf) }),
  };
}
