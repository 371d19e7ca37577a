/** Commits to a table in a lake as another engine would: by writing its next metadata file. */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'lossless-json';

interface Metadata {
  'current-snapshot-id': unknown;
  snapshots: { 'snapshot-id': unknown; 'parent-snapshot-id'?: unknown }[];
  refs: { main: { 'snapshot-id': unknown } };
  properties: Record<string, string>;
  statistics?: unknown;
}

export function editMetadata(table: string, edit: (metadata: Metadata) => void) {
  const folder = join(table, 'metadata');
  const latest = Math.max(
    ...readdirSync(folder).map((name) => Number(/^v(\d+)\.metadata\.json$/.exec(name)?.[1] ?? 0)),
  );
  const metadata = parse(readFileSync(join(folder, `v${latest}.metadata.json`), 'utf8')) as Metadata;
  edit(metadata);
  writeFileSync(join(folder, `v${latest + 1}.metadata.json`), stringify(metadata)!);
}

/** Makes the current snapshot's parent current, if it has one. */
export function rollBack(table: string) {
  editMetadata(table, (metadata) => {
    const find = (id: unknown) => metadata.snapshots.find((it) => `${it['snapshot-id']}` === `${id}`);
    const parent = find(find(metadata['current-snapshot-id'])?.['parent-snapshot-id']);
    if (parent) metadata['current-snapshot-id'] = metadata.refs.main['snapshot-id'] = parent['snapshot-id'];
  });
}
