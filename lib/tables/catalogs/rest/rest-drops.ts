/**
 * The REST protocol forgets a dropped table, and keeps its files. So each drop is first noted in a property of the namespace,
 * from which UNDROP registers the table again, and by which a job that runs twice knows what it has done.
 */
import { z } from 'zod';
import { digestOf } from '../../../basics/digest.js';
import { jsonIn } from '../../../basics/json.js';
import { errorBody, NunatakError } from '../../../errors.js';
import type { TableName } from '../../../sql/lifting/stand-in.js';
import type { Writer } from '../../iceberg/writing/writable-table.js';
import { DROPPED_TABLE_MS, nameTaken, wrongKind } from '../catalog-writer.js';
import { keyOf } from '../names.js';
import { isRefusal, isSuccess } from './rest-client.js';
import { identityOf, namespaceProperties, type RestTools, unlessRefused, untilKnown } from './rest-tools.js';

const PREFIX = 'nunatak.dropped.';
/** Catalogs bound a namespace's properties. */
const MOST_RECORDS = 100;

const recordSchema = z.object({
  name: z.string(),
  tableId: z.string(),
  at: z.number(),
  /** The last metadata file. A purged table has none. */
  metadata: z.string().optional(),
  undroppedBy: z.string().optional(),
});

type DropRecord = z.infer<typeof recordSchema> & { readonly key: string };

export async function dropTable(tools: RestTools, name: TableName, purges: boolean, { id }: Writer): Promise<boolean> {
  const key = PREFIX + digestOf(JSON.stringify([id, keyOf(name.name)]));
  const namespace = await tools.namespaceOf(name.schema);
  let own: Pick<DropRecord, 'tableId' | 'undroppedBy'> | undefined;
  return untilKnown(async () => {
    const records = await readRecords(tools, name.schema);
    own = records.find((it) => it.key === key) ?? own;
    const relation = await tools.load(name);
    if (!own && relation?.isView) throw wrongKind(name, 'view', 'drop');
    const source = relation?.source;
    const tableId = source && identityOf(source).tableId;
    if (own && (own.tableId !== tableId || own.undroppedBy)) return true;
    if (!source || tableId === undefined) return false;

    const record = {
      key,
      name: name.name,
      tableId,
      at: Date.now(),
      metadata: purges ? undefined : source.metadataLocation,
    };
    const stale = records.filter((it, rank) => it.key !== key && (!isRecent(it) || rank + 1 >= MOST_RECORDS));
    await writeRecords(tools, name.schema, [record], stale);
    own = record;
    const purpose = `drop the table ${name.schema}.${name.name}`;
    const call = { purpose, namespace, path: ['tables', name.name], purges, expected: [404] };
    await tools.client.change({ ...call, method: 'DELETE' }).catch(async (error: unknown) => {
      if (isRefusal(error)) await writeRecords(tools, name.schema, [], [record]).catch(() => undefined);
      throw error;
    });
    return true;
  });
}

export async function undropTable(tools: RestTools, wanted: TableName, { id }: Writer): Promise<boolean> {
  const namespace = await tools.namespaceOf(wanted.schema);
  return untilKnown(async () => {
    const alike = (await readRecords(tools, wanted.schema)).filter((it) => keyOf(it.name) === keyOf(wanted.name));
    const candidates = recoverable(alike);
    const record =
      alike.find(({ undroppedBy }) => undroppedBy === id) ??
      candidates.find((it) => it.name === wanted.name) ??
      candidates[0];
    const name = { ...wanted, name: record?.name ?? wanted.name };
    const present = (await tools.load(name)) ?? (name.name === wanted.name ? undefined : await tools.load(wanted));
    if (record?.undroppedBy === id) {
      const isBack = present?.source && identityOf(present.source).tableId === record.tableId;
      if (isBack || !candidates.includes(record)) return true;
    }
    if (present) throw nameTaken(present.name, ' Drop it first.');
    if (!record) return false;
    await writeRecords(tools, name.schema, [{ ...record, undroppedBy: id }], []);
    const reply = await tools.client.change({
      purpose: `register the table ${name.schema}.${name.name} again`,
      namespace,
      path: ['register'],
      body: { name: name.name, 'metadata-location': record.metadata },
      expected: [404, 409],
    });
    if (isSuccess(reply)) return true;
    if (reply.status === 409) throw nameTaken(name);
    const why = `${tools.client.server} cannot register tables, or has removed ${record.metadata}`;
    throw new NunatakError('UNSUPPORTED', `${name.name} cannot be brought back: ${why}`);
  });
}

/** Only a table's last drop counts. */
function recoverable(records: readonly DropRecord[]): DropRecord[] {
  const isLast = (record: DropRecord): boolean => records.find((it) => it.tableId === record.tableId) === record;
  return records.filter((record) => record.metadata && isRecent(record) && isLast(record));
}

function isRecent({ at }: DropRecord): boolean {
  return Date.now() < at + DROPPED_TABLE_MS;
}

/** The latest first. */
async function readRecords(tools: RestTools, schema: string): Promise<DropRecord[]> {
  const properties = await namespaceProperties(tools, schema).catch(unlessRefused);
  const records = Object.entries(properties ?? {}).flatMap(([key, text = '']) => {
    const record = key.startsWith(PREFIX) && recordSchema.safeParse(jsonIn(text)).data;
    return record ? [{ ...record, key }] : [];
  });
  return records.sort((a, b) => b.at - a.at);
}

/** Where a catalog keeps no properties for us, tables can still be dropped, though not brought back. */
async function writeRecords(
  tools: RestTools,
  schema: string,
  written: readonly DropRecord[],
  removed: readonly DropRecord[],
): Promise<void> {
  const updates = Object.fromEntries(written.map(({ key, ...record }) => [key, JSON.stringify(record)]));
  const body = { updates, removals: removed.map(({ key }) => key) };
  const call = { purpose: `note a drop in the namespace ${schema}`, path: ['properties'], body };
  await tools.client.change({ ...call, namespace: await tools.namespaceOf(schema) }).catch((error: unknown) => {
    // Another statement has changed them at the same time, and the step is repeated.
    if (errorBody(error).code === 'CONFLICT') throw new NunatakError('UNAVAILABLE', errorBody(error).message);
    unlessRefused(error);
  });
}
