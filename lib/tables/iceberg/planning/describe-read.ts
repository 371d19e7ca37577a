import { present, unique } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import type { Field } from '../../fields/field.js';
import { encodePredicate } from '../../predicate.js';
import type { FileShare, ReadRequest } from '../../table.js';
import type { DataFileRead, DeleteFileRead, IcebergRead } from '../iceberg-read.js';
import { FILE_FIELD } from '../reader/row-id.js';
import type { Delete } from './delete-index.js';
import type { IcebergFile } from './scan.js';
import type { TableState } from './table-state.js';

export function describeRead(table: TableState, request: ReadRequest): IcebergRead {
  const deletes: DeleteFileRead[] = [];
  const indexes = new Map<Delete, number>();
  const indexOf = (entry: Delete): number => {
    const index = indexes.get(entry) ?? deletes.push(entry.read()) - 1;
    indexes.set(entry, index);
    return index;
  };
  const wantsPath = request.columns.some((position) => table.fields[position] === FILE_FIELD);
  const files = (request.files as readonly FileShare<IcebergFile>[]).map(({ file, rows }): DataFileRead => {
    const { location, size, recordedPath } = file;
    return {
      location,
      size,
      recordedPath: recordedPath === location ? undefined : recordedPath,
      totalRows: file.rows,
      rows,
      constants: wantsPath ? { ...constantsOf(file), [FILE_FIELD.id]: recordedPath } : constantsOf(file),
      deletes: file.deletes?.deletesOf(file).map(indexOf),
    };
  });
  return {
    kind: 'iceberg',
    tableId: table.metadata.tableId,
    columns: request.columns.map((position) => ({ position, field: present(table.fields[position], 'a column') })),
    keyColumns: keyColumns(table, deletes),
    nameMapping: table.metadata.nameMapping(),
    predicate: encodePredicate(request.predicate),
    files,
    deletes,
  };
}

function constantsOf({ partitioning, partition }: IcebergFile): DataFileRead['constants'] {
  if (!partitioning.fields.some(({ isIdentity }) => isIdentity)) return undefined;
  const texts = partitioning.texts(partition);
  return Object.fromEntries(
    partitioning.fields.flatMap(({ isIdentity, sourceId }, at) =>
      isIdentity ? [[`${sourceId}`, texts[at] ?? null]] : [],
    ),
  );
}

/** A struct comes twice if one key was dropped from it and another was added later. */
function keyColumns({ metadata, schemaId }: TableState, deletes: readonly DeleteFileRead[]): Field[] {
  const files = new Map(
    deletes.flatMap((it) => (it.kind === 'equality' ? it.fields.map((id) => [id, it] as const) : [])),
  );
  const columns = [...files].map(([id, { location }]) => {
    const column = metadata.pathTo(id, schemaId)?.[0];
    if (column) return column;
    throw new NunatakError('BAD_DATA', `${location} deletes by field ${id}, which is in none of the table's schemas`);
  });
  const current = new Set(metadata.fields(schemaId));
  // The reader takes a key from the first column that has it, and the current one has any promoted type.
  return unique(columns).sort((a, b) => Number(current.has(b)) - Number(current.has(a)));
}
