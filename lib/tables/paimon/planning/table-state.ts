/** One snapshot of one branch, as far as its manifest lists tell. */
import { digestOf } from '../../../basics/digest.js';
import { NunatakError } from '../../../errors.js';
import { childOf } from '../../../storage/locations.js';
import type { PathMap } from '../../path-map.js';
import type { Chosen } from '../metadata/branch.js';
import { type ListEntry, MANIFEST_LIST } from '../metadata/manifests.js';
import type { Expected } from '../metadata/metadata-store.js';
import { Options, readRules, type ReadRules } from '../metadata/rules.js';

export interface ListedManifest extends ListEntry {
  /** Its place in the snapshot's log. */
  readonly index: number;
  readonly location: string;
}

export interface TableState extends Chosen {
  readonly name: string;
  readonly tableId: string;
  readonly options: Options;
  readonly rules: ReadRules;
  readonly pathMap: PathMap;
  /** The base list's, and then the delta list's. */
  readonly manifests: readonly ListedManifest[];
  /** Two states that agree in this have the same files and vectors. */
  readonly contents: string;
}

export function manifestLocation({ branch }: Chosen, name: string): string {
  return childOf(branch.source.root, `manifest/${name}`);
}

export function checkColumn({ name, schema, rules }: TableState, position: number, use: 'read' | 'merge'): void {
  const refusal = (use === 'read' ? rules.refusals : rules.unmergeable).get(position);
  const column = schema.fields[position]?.name;
  if (refusal) throw new NunatakError('UNSUPPORTED', `Cannot ${use} the column ${column} of ${name}. ${refusal}`);
}

export async function tableState(
  name: string,
  chosen: Chosen,
  pathMap: PathMap,
  signal: AbortSignal,
): Promise<TableState> {
  const { branch, schema, record } = chosen;
  const options = new Options(name, schema);
  const rules = readRules(options);
  const tableId = await branch.tableId();
  const state = { ...chosen, name, tableId, options, rules, pathMap };
  if (!record) return { ...state, manifests: [], contents: 'empty' };

  const list = (file: string, expected: Expected): Promise<ListEntry[]> =>
    branch.metadata.entries(MANIFEST_LIST, { location: manifestLocation(chosen, file), tableId }, expected, signal);
  // Avro that is cut after its header is valid, and older snapshots do not give a list's size.
  const expecting = (size: number | null | undefined, rows: number): Expected => ({
    size,
    entries: size ? 0 : +(rows > 0),
  });
  const [total, added] = [record.totalRecordCount ?? 0, record.deltaRecordCount ?? NaN];
  const lists = await Promise.all([
    list(record.baseManifestList, expecting(record.baseManifestListSize, total - added)),
    list(record.deltaManifestList, expecting(record.deltaManifestListSize, Math.abs(added))),
  ]);
  const manifests = lists.flat().map((it, index) => ({ ...it, index, location: manifestLocation(chosen, it.name) }));
  const marks = [record.timeMillis, record.baseManifestList, record.deltaManifestList, record.indexManifest];
  return { ...state, manifests, contents: `${record.id} ${digestOf(JSON.stringify(marks))}` };
}
