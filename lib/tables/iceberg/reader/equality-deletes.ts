/** Equality deletes: one anti join for each set of key fields, however many delete files have it. */
import { present, unique } from '../../../basics/collections.js';
import { NunatakError } from '../../../errors.js';
import type { Field, FieldValue } from '../../fields/field.js';
import type { TablePredicate } from '../../predicate.js';
import type { TaskFiles } from '../../reading/task-files.js';
import type { DeleteFileRead, IcebergRead } from '../iceberg-read.js';
import { type DeleteScope, hasList, readDeletes } from './delete-scope.js';
import { FieldReader, type WantedField } from './field-reader.js';

export type EqualityFile = DeleteFileRead & { kind: 'equality' };

/** A field, and its place among its parent's. */
type Step = readonly [Field, number];

export function keyIds({ fields }: EqualityFile): number[] {
  return unique(fields).sort((a, b) => a - b);
}

/** The data's column that holds a key field. */
export function keyName(id: number): string {
  return `key${id >>> 0}`;
}

/** How to read a key field from data files, which may be older or newer than the field. */
export function dataKey(read: IcebergRead, source: EqualityFile, id: number): WantedField {
  return narrow(pathOfKey(read, source, id), ([field, ...rest]) => ({
    isRequired: false,
    initialDefault: narrowValue(present(field, 'a field')[0].initialDefault ?? null, rest),
  }));
}

/** A join that drops the rows which the scope's files delete, or nothing. All of those files have the same key. */
export async function equalityJoin(
  read: IcebergRead,
  scope: DeleteScope,
  predicate: TablePredicate,
  files: TaskFiles,
): Promise<string> {
  const source = scope.sources[0] as EqualityFile;
  const ids = keyIds(source);
  if (ids.length === 0) throw new NunatakError('BAD_DATA', `The equality delete file ${source.location} has no key`);
  const wanted = ids.map((id) => ({
    // Were a missing key taken for NULL, the wrong rows would go.
    ...narrow(pathOfKey(read, source, id), () => ({ isRequired: true, initialDefault: undefined })),
    // A key that fails the predicate deletes only rows that fail it too.
    position: read.columns.find(({ field }) => field.id === id)?.position,
  }));
  const names = ids.map((id) => `deleted_${keyName(id)}`);
  const deletes = await readDeletes(scope, new FieldReader(files, wanted, read.nameMapping), names, predicate);
  // A key that every commit deletes anew must still be one row, or each of its versions would be compared with each delete.
  const merged = scope.masks.map((mask, word) => `bit_or(${mask}) AS lists${word}`);
  const keys = `SELECT ${[...names, ...merged].join(', ')} FROM (${deletes}) GROUP BY ${names.join(', ')}`;
  const conditions = ids.map((id, index) => `${keyName(id)} IS NOT DISTINCT FROM ${names[index]}`);
  const applies = hasList(merged.map((_, word) => `lists${word}`));
  return deletes && ` ANTI JOIN (${keys}) ON ${conditions.join(' AND ')} AND ${applies}`;
}

function pathOfKey({ keyColumns }: IcebergRead, { location }: EqualityFile, id: number): Step[] {
  const search = (fields: readonly Field[]): Step[] | undefined => {
    for (const [at, field] of fields.entries()) {
      const { type } = field;
      const rest = field.id === id ? [] : typeof type !== 'string' && type.kind === 'struct' && search(type.fields);
      if (rest) return [[field, at], ...rest];
    }
    return undefined;
  };
  const path = search(keyColumns);
  if (path) return path;
  throw new NunatakError('BAD_DATA', `${location} deletes by field ${id}, which is not a column or a struct's field`);
}

/** Cuts the structs on a path down to the one field that leads on. A delete file need hold no more of them. */
function narrow(path: readonly Step[], change: (path: readonly Step[]) => Partial<Field>): WantedField {
  const field = { ...present(path[0], 'a field')[0], ...change(path) };
  if (path.length === 1) return { field };
  const fields = [narrow(path.slice(1), change).field];
  return { field: { ...field, type: { kind: 'struct', fields } }, depth: path.length - 1 };
}

function narrowValue(value: FieldValue, [step, ...rest]: readonly Step[]): FieldValue {
  return step && value ? [narrowValue(value[step[1]] ?? null, rest)] : value;
}
