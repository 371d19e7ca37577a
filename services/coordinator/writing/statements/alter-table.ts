import type { AlterTable } from '../../../../lib/sql/writing/write-statement.js';
import type { Alteration } from '../../../../lib/tables/iceberg/writing/writable-table.js';
import type { Outcome } from '../../statement-runner.js';
import { commitChange, done } from './commit-change.js';
import { declaredTypes } from './declared-types.js';
import { changesOf } from './target.js';
import type { WriteTools } from './write-tools.js';

export async function alterTable({ table: name, ifExists, changes }: AlterTable, tools: WriteTools): Promise<Outcome> {
  const table = await (await changesOf(tools)).openTable(name.path, ifExists);
  if (!table || table.commitOf(tools.writer.id)) return done();
  const typed = changes.flatMap((it) => ('type' in it ? [{ name: it.path.join('.'), type: it.type }] : []));
  const typeOf = await declaredTypes(typed, tools);
  const alterations = changes.map((it): Alteration => ('type' in it ? { ...it, type: typeOf(it.type) } : it));
  await commitChange(table, { kind: 'alter', alterations }, tools);
  return done();
}
