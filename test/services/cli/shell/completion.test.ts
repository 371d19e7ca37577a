import { afterAll, beforeAll, expect, it } from 'vitest';
import { complete } from '../../../../services/cli/shell/completion.js';
import { Names } from '../../../../services/cli/shell/names.js';
import { startWarehouse, temporaryFolder, type Warehouse } from '../../../support/warehouse.js';

const folder = temporaryFolder();
const settings: Record<string, string> = {};
let warehouse: Warehouse;
let names: Names;

beforeAll(async () => {
  warehouse = await startWarehouse({ lake: folder.path });
  await warehouse.query('CREATE SCHEMA port');
  await warehouse.query('CREATE TABLE ships (ship_id INTEGER, "order" INTEGER, "gross tons" INTEGER, "s\x1b" INTEGER)');
  await warehouse.query('CREATE TABLE port.berths (berth_id INTEGER, 深さ INTEGER)');
  names = new Names(warehouse.jobs, settings, new AbortController().signal, 100_000);
});
afterAll(() => warehouse.stop().finally(folder.remove));

/** The cursor is at `|`. */
async function offered(text: string) {
  const [before = '', after = ''] = text.split('|');
  const [candidates, replaced] = await complete(before, after, names);
  expect(before.endsWith(replaced)).toBe(true);
  return candidates;
}

it.each([
  ['sel|', ['select']],
  ['FROM t; OPT|', ['OPTIMIZE']],
  ['FROM ships QUALI|', ['QUALIFY']],
  ['SELECT regexp_ma|', ['regexp_matches']],
  ['FROM |', ['lake', 'main', 'port', 'ships']],
  ['SELECT 1\nFROM port.berths, SH|', ['SHips']],
  ['FROM lake.port.|', ['berths']],
  ['USE lake.p|', ['port']],
  ['SET max_b|', ['max_bytes_scanned']],
  ['SELECT ship|', ['ship_id']],
  ['SELECT 1, bert| FROM port.berths', ['berth_id']],
  ['SELECT b.| FROM ships s JOIN port.berths AS b ON true', ['berth_id', '深さ']],
  ['FROM ships WHERE ships.|', ['"gross tons"', '"order"', 'ship_id']],
  ['FROM ships WHERE "gross t|', ['"gross tons"']],
  ['\\t|', ['\\timing']],
  ['\\d sh|', ['ships']],
  ['\\dt po|', ['port']],
  ["SELECT 'ship|", []],
  ['SELECT 1 -- ship|', []],
  ['FROM nowhere n WHERE n.|', []],
])('completes %j with %j', async (text, candidates) => expect(await offered(text)).toEqual(candidates));

it('looks in the new schema once it has forgotten the old', async () => {
  settings.schema = 'port';
  names.forget();
  expect(await offered('FROM be|')).toEqual(['berths']);
});
