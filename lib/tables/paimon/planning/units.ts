/** Groups a snapshot's files into the smallest sets that can be read apart from all others. No filter has a say in them. */
import { groupBy, present, sum } from '../../../basics/collections.js';
import { isSliceOver, nextSlice, repeatInSlices } from '../../../basics/time-slices.js';
import type { Value } from '../../bounds.js';
import type { UnitRead } from '../paimon-read.js';
import { keyRangeOf } from './file-bounds.js';
import { isVisible, type LiveFile, liveFiles, type LoadContext } from './live-files.js';
import type { ListedManifest, TableState } from './table-state.js';

type Files = readonly [LiveFile, ...LiveFile[]];

export interface Unit {
  readonly kind: UnitRead['kind'];
  /** From the oldest to the newest. */
  readonly files: Files;
  readonly position: number;
  /** Before any merge or vector. */
  readonly rows: number;
}

export interface Span {
  readonly min: readonly Value[];
  readonly max: readonly Value[];
}

const MEMORY_PER_FILE = 1500;

/** In the table's order. They are right for each partition that is in none of the snapshot's other manifests. */
export function unitsOf(
  table: TableState,
  manifests: readonly ListedManifest[],
  context: LoadContext,
): Promise<Unit[]> {
  const { branch, tableId, contents, schema } = table;
  const key = ['units', tableId, branch.source.home, contents, schema.digest, manifests.map(({ index }) => index)];
  return branch.metadata.remember(key.join(), context.signal, async () => {
    const live = await liveFiles(table, manifests, context);
    const files = live.filter((file) => file.entry.rows > 0 && isVisible(table, file));
    const units: Unit[] = [];
    for (const bucket of groupBy(files, ({ partition, entry }) => `${partition.key} ${entry.bucket}`).values()) {
      if (isSliceOver()) await nextSlice(context.signal);
      for (const group of await groupsIn(table, bucket, context.signal)) units.push(unitOf(table, group));
    }
    return { value: units.sort((a, b) => a.position - b.position), memoryBytes: MEMORY_PER_FILE * (1 + files.length) };
  });
}

export function compareKeys(a: readonly Value[], b: readonly Value[]): number {
  for (const [index, value] of a.entries()) {
    const other = present(b[index], 'a key');
    if (value !== other) return value < other ? -1 : 1;
  }
  return 0;
}

/** How many rows a read gives, if the manifests tell. */
export function exactRows({ rules }: TableState, { kind, files: [{ entry, vector }] }: Unit): number | undefined {
  return kind === 'versions' || vector || (rules.merge && entry.retractions !== 0) ? undefined : entry.rows;
}

function unitOf({ rules }: TableState, group: readonly LiveFile[]): Unit {
  const sorted = group.toSorted((a, b) => a.entry.maxSequence - b.entry.maxSequence || a.position - b.position);
  const files = sorted as unknown as Files;
  const kind = files.length === 1 ? 'file' : rules.merge ? 'versions' : 'columns';
  const rows = kind === 'versions' ? sum(files, ({ entry }) => entry.rows) : files[0].entry.rows;
  return { kind, files, position: files[0].position, rows };
}

async function groupsIn(table: TableState, bucket: LiveFile[], signal: AbortSignal): Promise<LiveFile[][]> {
  const { merge, hasVectors, hasColumnFiles } = table.rules;
  const alone = (files: LiveFile[]): LiveFile[][] => files.map((file) => [file]);
  if (hasColumnFiles) {
    // Such a file holds a column of the type BLOB, which is refused.
    const files = bucket.filter(({ entry }) => !entry.name.endsWith('.blob'));
    const numbered = files.filter(({ entry }) => typeof entry.firstRowId === 'number');
    const spanOf = ({ entry: { firstRowId, rows } }: LiveFile): Span => ({
      min: [Number(firstRowId)],
      max: [Number(firstRowId) + rows - 1],
    });
    const others = files.filter(({ entry }) => typeof entry.firstRowId !== 'number');
    return [...alone(others), ...(await overlapping(numbered, spanOf, signal))];
  }
  if (!merge || bucket.length === 1) return alone(bucket);
  // Above level 0, one level has each key once. With vectors or first-row, so have all levels together.
  const level = bucket[0]?.entry.level;
  const isSettled = hasVectors || merge.engine === 'first-row';
  if (bucket.every(({ entry }) => entry.level > 0 && (entry.level === level || (isSettled && !entry.retractions))))
    return alone(bucket);
  return overlapping(bucket, (file) => keyRangeOf(table.schema, file), signal);
}

/** A file without a span may overlap any other. */
async function overlapping(
  files: LiveFile[],
  spanOf: (file: LiveFile) => Span | undefined,
  signal: AbortSignal,
): Promise<LiveFile[][]> {
  const spans: (Span & { readonly file: LiveFile })[] = [];
  await repeatInSlices(files.length, signal, (at) => {
    const file = present(files[at], 'a file');
    const span = spanOf(file);
    if (span) spans.push({ ...span, file });
  });
  if (spans.length < files.length) return [files];
  const groups: LiveFile[][] = [];
  let reach: Span['max'] | undefined;
  for (const { min, max, file } of spans.sort((a, b) => compareKeys(a.min, b.min))) {
    if (!reach || compareKeys(min, reach) > 0) groups.push([]);
    groups.at(-1)?.push(file);
    if (!reach || compareKeys(max, reach) > 0) reach = max;
  }
  return groups;
}
