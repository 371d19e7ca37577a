/**
 * Moves entries from a manifest into a new one. Only the head of an entry is written anew. The rest is copied byte for byte,
 * under the schema that it had, and so nothing is lost that another writer has recorded.
 */
import { readContainer } from '../../../../formats/avro/container.js';
import { AvroError } from '../../../../formats/avro/cursor.js';
import { type Decoder, eachField, skipper, valueDecoder } from '../../../../formats/avro/decoders.js';
import { encoderOf, Output } from '../../../../formats/avro/encoders.js';
import { type AvroField, parseAvroSchema } from '../../../../formats/avro/schema.js';
import { existingFile } from '../../../../storage/whole-files.js';
import { fieldNamer } from '../../manifests/field-names.js';
import { CONTENT, STATUS } from '../../manifests/manifest.js';
import type { ListedManifest } from '../../planning/table-state.js';
import type { TableVersion } from '../table-version.js';
import { type AvroFieldJson, CONTENT_FIELD, ENTRY_HEAD, entrySchema } from './avro-schemas.js';
import type { ManifestDraft } from './new-entries.js';

type Head = Partial<Record<string, number | bigint | null>>;

const headName = fieldNamer(Object.fromEntries(ENTRY_HEAD.map((it) => [it.name, it['field-id'] ?? -1])));
const otherName = fieldNamer({ data_file: 2, content: 134 });
const encodeHead = encoderOf(parseAvroSchema(JSON.stringify(entrySchema(ENTRY_HEAD))));

/** The live entries, of which those in the rows `removed` are marked as deleted by the snapshot. */
export async function carryEntries(
  table: TableVersion,
  listed: ListedManifest,
  { snapshotId, removed }: { readonly snapshotId: bigint; readonly removed?: ReadonlySet<number> },
  signal: AbortSignal,
): Promise<ManifestDraft> {
  const { store } = table.access;
  const { location, partitioning, holdsDeletes } = listed;
  const { size } = await existingFile(store, 'Iceberg manifest', location, signal);
  const bytes = await store.read(location, 0, size, { signal });
  return readContainer(`The manifest ${location}`, bytes, signal, async (file) => {
    const [entries, output] = [new Array<Buffer>(), new Output()];
    let [head, rest]: [Head, Uint8Array[]] = [{}, []];
    const decode = eachField(file.schema, (field): Decoder => {
      const name = headName(field);
      if (name !== undefined) {
        const value = valueDecoder(field.type, () => undefined);
        return (cursor) => (head[name] = value(cursor) as Head[string]);
      }
      const [skip, prefix] = [skipper(field.type), lacksContent(field) ? [Uint8Array.of(CONTENT.data)] : []];
      return (cursor) => {
        const start = cursor.at;
        skip(cursor);
        rest.push(...prefix, cursor.bytes.subarray(start, cursor.at));
      };
    });
    await file.forEach((cursor, row) => {
      [head, rest] = [{}, []];
      decode(cursor);
      if (Number(head.status) === STATUS.deleted) return;
      const carried = spelledOut(head, listed);
      encodeHead(output, removed?.has(row) ? { ...carried, status: STATUS.deleted, snapshot_id: snapshotId } : carried);
      for (const part of rest) output.raw(part);
      entries.push(output.take());
    });
    // A file that was cut between two blocks is valid Avro.
    if (size !== listed.length && entries.length < listed.files)
      throw new AvroError('has fewer files than its list counts');

    const { fields } = JSON.parse(file.metadata.get('avro.schema') ?? '') as { fields: AvroFieldJson[] };
    const parsed = file.schema.kind === 'record' ? file.schema.fields : [];
    const kept = parsed.flatMap((field, at) => (headName(field) ? [] : asVersion2(field, fields[at] as AvroFieldJson)));
    // Java's `iceberg.schema` describes the entries as they were.
    const own = [...file.metadata].filter(([key]) => !key.startsWith('avro.') && key !== 'iceberg.schema');
    const header = {
      ...Object.fromEntries(own),
      'partition-spec-id': `${partitioning.specId}`,
      'format-version': '2',
      content: holdsDeletes ? 'deletes' : 'data',
    };
    return { schema: entrySchema([...ENTRY_HEAD, ...kept]), header, entries, partitioning, holdsDeletes };
  });
}

/** What an entry inherited must be written down, or it would inherit from the new snapshot and escape older deletes. */
function spelledOut(head: Head, { addedBy, sequence }: ListedManifest): Head {
  const inherits = Number(head.status) === STATUS.added || sequence === 0;
  return {
    status: STATUS.existing,
    snapshot_id: head.snapshot_id ?? addedBy,
    sequence_number: head.sequence_number ?? sequence,
    file_sequence_number: head.file_sequence_number ?? (inherits ? sequence : null),
  };
}

/** As in version 1, whose manifests an upgraded table still has. */
function lacksContent(field: AvroField): boolean {
  const { type } = field;
  return (
    otherName(field) === 'data_file' && type.kind === 'record' && !type.fields.some((it) => otherName(it) === 'content')
  );
}

function asVersion2(field: AvroField, json: AvroFieldJson): AvroFieldJson {
  if (!lacksContent(field)) return json;
  const type = json.type as { fields: AvroFieldJson[] };
  return { ...json, type: { ...type, fields: [CONTENT_FIELD, ...type.fields] } };
}
