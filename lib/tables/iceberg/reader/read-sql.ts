/**
 * Makes one SELECT of an `IcebergRead`. Files with the same kinds of deletes form a batch, which has one anti join for each
 * kind, and a batch without deletes is a bare scan.
 */
import { present, unique } from '../../../basics/collections.js';
import { groupInOrder, type OutputColumn, readFilesSql } from '../../../sql/read-files.js';
import { decodePredicate, type TablePredicate } from '../../predicate.js';
import { liveRowsSql, numberRows, ROW_TAG } from '../../reading/deleted-rows.js';
import { layoutsSql, type OpenFile, type Tag } from '../../reading/layout.js';
import type { TaskFiles } from '../../reading/task-files.js';
import type { DataFileRead, DeleteFileRead, IcebergRead } from '../iceberg-read.js';
import { LIST, scopeOf } from './delete-scope.js';
import { dataKey, type EqualityFile, equalityJoin, keyIds, keyName } from './equality-deletes.js';
import { FieldReader } from './field-reader.js';
import { type NumberedFile, positionJoin, type Vector } from './position-deletes.js';

/** Each batch reads its delete files for itself, so the table's order is kept only while that makes few. */
const MOST_ORDERED_BATCHES = 8;
/** In a batch, each delete file and each deleted key takes a bit for every list. */
const MOST_LISTS = 1024;

/** The position and equality delete files of a data file. Many data files have the same. */
interface DeleteList {
  readonly files: readonly DeleteFileRead[];
  /** One for each different key. */
  readonly keys: readonly EqualityFile[];
  readonly batch: string;
}

interface Entry {
  readonly file: DataFileRead;
  readonly deletes: DeleteList;
  readonly vectors: readonly Vector[];
}

export async function icebergReadSql(
  read: IcebergRead,
  columns: readonly OutputColumn[],
  files: TaskFiles,
): Promise<string> {
  const predicate = decodePredicate(read.predicate);
  const batches = groupInOrder(entriesOf(read), batchOf, MOST_ORDERED_BATCHES);
  const arms = await Promise.all(batches.map((batch) => batchSql(read, batch, columns, predicate, files)));
  return arms.filter(Boolean).join(' UNION ALL ') || readFilesSql({ columns, groups: [] });
}

function batchOf({ deletes, vectors }: Entry): string {
  return deletes.batch + (vectors.length > 0 ? ' vector' : '');
}

function kindOf(file: DeleteFileRead): string {
  return file.kind === 'equality' ? `[${keyIds(file).join()}]` : file.kind;
}

function entriesOf(read: IcebergRead): Entry[] {
  const kinds = read.deletes.map(kindOf);
  const deleteAt = (index: number): DeleteFileRead => present(read.deletes[index], 'a delete file');
  const lists = new Map<string, DeleteList>();
  const listOf = (indexes: readonly number[]): DeleteList => {
    const byKind = new Map(indexes.map((index) => [kinds[index], deleteAt(index)]));
    return {
      files: indexes.map(deleteAt),
      keys: [...byKind.values()].filter((file) => file.kind === 'equality'),
      batch: [Math.floor(lists.size / MOST_LISTS), ...[...byKind.keys()].sort()].join(' '),
    };
  };
  return read.files.map((file) => {
    const indexes = file.deletes ?? [];
    const shared = indexes.filter((index) => kinds[index] !== 'vector');
    const key = shared.join();
    const deletes = lists.get(key) ?? listOf(shared);
    lists.set(key, deletes);
    return { file, deletes, vectors: indexes.map(deleteAt).filter((each) => each.kind === 'vector') };
  });
}

async function batchSql(
  read: IcebergRead,
  batch: readonly [Entry, ...Entry[]],
  columns: readonly OutputColumn[],
  predicate: TablePredicate,
  files: TaskFiles,
): Promise<string> {
  const { keys } = batch[0].deletes;
  const keyFields = new Map(keys.flatMap((source) => keyIds(source).map((id) => [id, dataKey(read, source, id)])));
  const reader = new FieldReader(files, [...read.columns, ...keyFields.values()], read.nameMapping);
  const opened = await Promise.all(
    batch.map(async (entry) => ({ ...entry, ...(await reader.open(entry.file, predicate, true)) })),
  );
  const kept = opened.filter(({ runs }) => runs.length > 0);
  if (kept.length === 0) return '';
  if (batch[0].deletes.files.length + batch[0].vectors.length === 0)
    return layoutsSql(
      kept,
      columns.map(({ name }) => name),
    );

  const lists = unique(kept.map(({ deletes }) => deletes.files));
  const data = numberFiles(kept, lists);
  const positions = scopeOf(lists, ({ kind }) => kind === 'positions');
  const scopes = keys.map(kindOf).map((kind) => scopeOf(lists, (file) => kindOf(file) === kind));
  const joins = await Promise.all([
    positionJoin(data, positions, files),
    ...scopes.map((scope) => equalityJoin(read, scope, predicate, files)),
  ]);
  const tags: Tag<NumberedFile>[] = [];
  if (joins[0]) tags.push(ROW_TAG);
  if (scopes.some(({ masks }) => masks.length > 0)) tags.push({ name: LIST, valueOf: ({ list }) => list });

  const names = columns.map((_, index) => `c${index}`);
  const rows = layoutsSql(data, [...names, ...[...keyFields.keys()].map(keyName)], tags);
  return liveRowsSql(`(${rows})${joins.join('')}`, columns);
}

function numberFiles(entries: readonly (Entry & OpenFile)[], lists: readonly DeleteList['files'][]): NumberedFile[] {
  const numbers = new Map(lists.map((list, index) => [list, index]));
  return numberRows(entries).map((entry) => ({ ...entry, list: present(numbers.get(entry.deletes.files), 'a list') }));
}
