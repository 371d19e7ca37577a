/** What a REST catalog does with a commit, for a table that has no catalog. Fields that we do not know stay as they are. */
import type { MetadataUpdate, Proposal, Requirement } from './metadata-home.js';
import { integerProperty } from './properties.js';

/** Its numbers may be plain, bigints or `lossless-json`'s, and so it takes that library to print it. */
type MetadataJson = Record<string, unknown>;

interface Occasion {
  readonly now: number;
  /** The base's own file, as the table records paths. */
  readonly baseLocation?: string;
}

export const NO_PARTITION_ID = 999;
/** In place of an id, it stands for what the proposal has just added. */
export const LAST_ADDED = -1;

const listIn = (json: MetadataJson, key: string): MetadataJson[] => (json[key] ?? []) as MetadataJson[];
const mapIn = <T>(json: MetadataJson, key: string): Record<string, T> => (json[key] ?? {}) as Record<string, T>;
/** Every form of a number prints as its digits. */
const digits = (value: unknown): string => `${(value ?? -1) as number}`;
const greatest = (...values: unknown[]): number => Math.max(...values.map((it) => Number(digits(it))));

/** For each requirement that compares one field, its name there and in the metadata. */
const COMPARED: Readonly<Record<string, readonly [string, string]>> = {
  'assert-table-uuid': ['uuid', 'table-uuid'],
  'assert-current-schema-id': ['current-schema-id', 'current-schema-id'],
  'assert-last-assigned-field-id': ['last-assigned-field-id', 'last-column-id'],
  'assert-last-assigned-partition-id': ['last-assigned-partition-id', 'last-partition-id'],
  'assert-default-spec-id': ['default-spec-id', 'default-spec-id'],
};

export function holds(requirement: Requirement, base: MetadataJson | undefined): boolean {
  if (requirement.type === 'assert-create' || !base) return requirement.type === 'assert-create' && !base;
  if (requirement.type === 'assert-ref-snapshot-id') {
    const name = requirement.ref as string;
    const id = name === 'main' ? base['current-snapshot-id'] : mapIn<MetadataJson>(base, 'refs')[name]?.['snapshot-id'];
    return digits(id) === digits(requirement['snapshot-id']);
  }
  const [given, own] = COMPARED[requirement.type] ?? [];
  if (!given || !own) throw new Error(`The requirement ${requirement.type} is unknown`);
  return digits(requirement[given]) === digits(base[own]);
}

/** The next metadata, or nothing if a requirement does not hold. `base` is left as it is. */
export function applyProposal(
  base: unknown,
  { requirements, updates }: Proposal,
  { now, baseLocation }: Occasion,
): MetadataJson | undefined {
  const before = base as MetadataJson | undefined;
  if (!requirements.every((it) => holds(it, before))) return undefined;
  const next: MetadataJson = { ...(before ?? emptyMetadata()) };
  // Readers refuse logs that go back in time, and writers' clocks differ.
  const stamps = updates.map(({ snapshot }) => (snapshot as MetadataJson | undefined)?.['timestamp-ms']);
  const stamp = greatest(-1, ...stamps);
  next['last-updated-ms'] = greatest(stamp < 0 ? now : stamp, before?.['last-updated-ms']);
  for (const update of updates) Object.assign(next, changesOf(update, next));
  if (before && baseLocation) {
    const entry = { 'timestamp-ms': before['last-updated-ms'], 'metadata-file': baseLocation };
    const most = integerProperty(mapIn(next, 'properties'), 'write.metadata.previous-versions-max', 100);
    next['metadata-log'] = [...listIn(before, 'metadata-log'), entry].slice(-most);
  }
  return next;
}

/** The UUID comes early, so that the start of a file tells whose it is. */
function emptyMetadata(): MetadataJson {
  return {
    ...{ 'format-version': 2, 'table-uuid': null, location: null, 'last-sequence-number': 0, 'last-updated-ms': 0 },
    ...{ 'last-column-id': 0, 'current-schema-id': 0, schemas: [] },
    ...{ 'default-spec-id': 0, 'partition-specs': [], 'last-partition-id': NO_PARTITION_ID },
    ...{ 'default-sort-order-id': 0, 'sort-orders': [], properties: {} },
    ...{ 'current-snapshot-id': -1, refs: {}, snapshots: [], 'snapshot-log': [], 'metadata-log': [] },
  };
}

function changesOf(update: MetadataUpdate, json: MetadataJson): MetadataJson {
  const appended = (key: string, item: unknown): MetadataJson => ({ [key]: [...listIn(json, key), item] });
  const chosen = (key: string, id: string, field = id): unknown =>
    update[field] === LAST_ADDED ? listIn(json, key).at(-1)?.[id] : update[field];
  switch (update.action) {
    case 'assign-uuid':
      return { 'table-uuid': update.uuid };
    case 'upgrade-format-version':
      return { 'format-version': update['format-version'] };
    case 'set-location':
      return { location: update.location };
    case 'add-schema':
      return {
        ...appended('schemas', update.schema),
        'last-column-id': greatest(json['last-column-id'], update['last-column-id']),
      };
    case 'set-current-schema':
      // Version 1 repeated the current schema and spec, and an upgraded table may still have the copies.
      return { 'current-schema-id': chosen('schemas', 'schema-id'), schema: undefined };
    case 'add-spec': {
      const ids = listIn(update.spec as MetadataJson, 'fields').map((field) => field['field-id']);
      return {
        ...appended('partition-specs', update.spec),
        'last-partition-id': greatest(json['last-partition-id'], ...ids),
      };
    }
    case 'set-default-spec':
      return { 'default-spec-id': chosen('partition-specs', 'spec-id'), 'partition-spec': undefined };
    case 'add-sort-order':
      return appended('sort-orders', update['sort-order']);
    case 'set-default-sort-order':
      return { 'default-sort-order-id': chosen('sort-orders', 'order-id', 'sort-order-id') };
    case 'set-properties':
      return { properties: { ...mapIn(json, 'properties'), ...(update.updates as object) } };
    case 'remove-properties': {
      const removed = new Set(update.removals as string[]);
      const kept = Object.entries(mapIn(json, 'properties')).filter(([key]) => !removed.has(key));
      return { properties: Object.fromEntries(kept) };
    }
    case 'add-snapshot': {
      const sequence = (update.snapshot as MetadataJson)['sequence-number'];
      return {
        ...appended('snapshots', update.snapshot),
        'last-sequence-number': greatest(json['last-sequence-number'], sequence),
      };
    }
    case 'set-snapshot-ref':
      return withRef(update, json);
    case 'remove-snapshots':
      return withoutSnapshots(new Set((update['snapshot-ids'] as unknown[]).map(digits)), json);
    default:
      throw new Error(`The update ${update.action} is unknown`);
  }
}

function withRef(update: MetadataUpdate, json: MetadataJson): MetadataJson {
  const [name, id] = [update['ref-name'] as string, update['snapshot-id']];
  const ref = Object.fromEntries(Object.entries(update).filter(([key]) => key !== 'action' && key !== 'ref-name'));
  const before = mapIn<MetadataJson>(json, 'refs');
  const refs = { ...before, [name]: { ...before[name], ...ref } };
  if (name !== 'main') return { refs };
  const entry = { 'timestamp-ms': json['last-updated-ms'], 'snapshot-id': id };
  return { refs, 'current-snapshot-id': id, 'snapshot-log': [...listIn(json, 'snapshot-log'), entry] };
}

function withoutSnapshots(ids: ReadonlySet<string>, json: MetadataJson): MetadataJson {
  const isGone = (it: MetadataJson): boolean => ids.has(digits(it['snapshot-id']));
  const lists = ['snapshots', 'statistics', 'partition-statistics'].filter((key) => json[key]);
  const log = listIn(json, 'snapshot-log');
  return {
    ...Object.fromEntries(lists.map((key) => [key, listIn(json, key).filter((it) => !isGone(it))])),
    // A gap in the log would make time travel give a snapshot that was not the current one.
    'snapshot-log': log.slice(log.findLastIndex(isGone) + 1),
  };
}
