import { groupBy, present, sum } from '../../basics/collections.js';
import type { Engine } from '../../sql/engine.js';
import { foldName } from '../../sql/quote.js';
import { mayMatch } from '../predicate.js';
import type { Lineage, Listing, ScanContext, ScanRequest, Snapshot, Split } from '../table.js';
import type { Column, Examined, FileSchema } from './file-format.js';
import { layOut, listingOf, type Origins, rowGroupsOf, withStatistics } from './file-splits.js';
import type { FileLayout, PlainFile } from './files-read.js';
import { checkPartitions, inferPartitionType, type PartitionColumn } from './hive-partitions.js';
import { partitionsOf, partitionValue } from './hive-partitions.js';

/** Makes one table of plain files. Their columns are matched by name, and `key=value` folders add columns. */
export async function snapshotOfFiles(
  engine: Engine,
  { place, ...identity }: Pick<Snapshot, 'name' | 'version' | 'access'> & Pick<Lineage, 'place'>,
  { files, columns: stored, describeRead }: Examined,
): Promise<Snapshot> {
  const folders = files.map(({ object }) => partitionsOf(object));
  const byKey = groupBy(
    folders.flatMap((each) => [...each.values()]),
    ({ name }) => foldName(name),
  );
  const partitions: PartitionColumn[] = [];
  for (const [key, all] of byKey) {
    const { name } = stored.find((column) => foldName(column.name) === key) ?? present(all[0], 'a folder');
    partitions.push({ name, type: await inferPartitionType(engine, all) });
  }
  partitions.sort((a, b) => (a.name < b.name ? -1 : 1));
  const columns = [...new Map([...stored, ...partitions].map((column) => [foldName(column.name), column])).values()];

  const layouts = new Map<string, { origins: Origins; layout: FileLayout }>();
  const rowGroups = files.flatMap(({ object, schema, stretches, isDecoded }, index) => {
    const found = partitions.map(({ name }) => folders[index]?.get(foldName(name)));
    const key = schema.id + found.map((it) => Number(it !== undefined)).join('');
    const { origins, layout } = layouts.get(key) ?? matchByName(columns, schema, partitions, found.map(Boolean));
    layouts.set(key, { origins, layout });
    const { location, size, version } = object;
    const values = partitions.map(({ type }, slot) => partitionValue(found[slot], type));
    const file = { position: index, location, size, version, isDecoded, layout, values };
    return rowGroupsOf(file, stretches, columns, origins);
  });

  // Where a file has the column but no folder for it, the folder's value says nothing about its rows.
  const inFoldersOnly = (position: number): boolean =>
    [...layouts.values()].every(({ origins }) => !('position' in (origins[position] ?? {})));
  const slotOf = (position: number): number =>
    inFoldersOnly(position) ? partitions.findIndex((partition) => partition === columns[position]) : -1;
  const readings = files.map(({ readAs }) => readAs);
  return {
    ...identity,
    rows: sum(rowGroups, ({ rows }) => rows),
    isCounted: true,
    fileCount: files.length,
    columns: columns.map((column, position) => withStatistics(column, position, rowGroups)),
    lineage: {
      place,
      // Plain files have no identity but their own.
      tableId: 'files',
      contents: identity.version,
      columnId: (position) => JSON.stringify(columns[position]),
      fileId(file) {
        const { location, version, values } = file as PlainFile;
        return JSON.stringify([location, version, values]) + (readings[file.position] ?? '');
      },
    },
    async scan(request: ScanRequest, context: ScanContext): Promise<Listing> {
      const kept = rowGroups.filter(({ rows, bounds }) => mayMatch(request.predicate, rows, (at) => bounds[at]));
      if (partitions.length === 0 || kept.length === 0) return listingOf(kept);

      const slots = new Map(
        request.columns.map(({ id, position }) => [id, slotOf(position)] as const).filter(([, slot]) => slot >= 0),
      );
      const groups = [...groupBy(kept, ({ file }) => JSON.stringify(file.values)).values()];
      const values = groups.map(([first]) => first?.file.values ?? []);
      const wanted = await context.useEngine((planner) =>
        checkPartitions(planner, partitions, values, request.conditions, slots),
      );
      const remaining = new Set<Split>(groups.filter((_, index) => wanted[index]).flat());
      return listingOf(kept.filter((group) => remaining.has(group)));
    },
    describeRead,
  };
}

function matchByName(
  columns: readonly Column[],
  schema: FileSchema,
  partitions: readonly PartitionColumn[],
  hasFolder: readonly boolean[],
): { origins: Origins; layout: FileLayout } {
  const positions = new Map(schema.columns.map((column) => [foldName(column.name), column]));
  const origins = columns.map((column) => {
    const partition = partitions.indexOf(column);
    return hasFolder[partition] ? { partition } : positions.get(foldName(column.name));
  });
  return { origins, layout: layOut(columns, schema.width, partitions, origins) };
}
