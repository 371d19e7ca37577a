import { afterAll, expect, test } from 'vitest';
import { duckDbType } from '../../../../lib/tables/fields/field.js';
import { decoderOf, valueText } from '../../../../lib/tables/fields/values.js';
import { literal, openDuckDb } from '../../../support/duckdb.js';

const duck = await openDuckDb();
await duck.answer("SET TimeZone = 'Asia/Tokyo'");
afterAll(() => duck.close());

test.each([
  ['boolean', '01', 'true'],
  ['long', 'ffffffff', '-1'],
  ['long', '0000000000000080', '-9223372036854775808'],
  ['float', 'cdcccc3d', '0.1'],
  ['double', '0000c03f', '1.5'],
  ['double', '0000000000000080', '-0.0'],
  ['double', '000000000000f0ff', '-inf'],
  ['double', '000000000000f87f', 'nan'],
  ['decimal(9,2)', 'ff', '-0.01'],
  ['decimal(38,0)', '00ffffffffffffffff', '18446744073709551615'],
  ['date', 'ffffffff', '1969-12-31'],
  ['date', '5705f5ff', '0002-12-31 (BC)'],
  ['date', 'feffff7f', '5881580-07-10'],
  ['time', '80969800' + '00000000', '00:00:10'],
  ['timestamp', 'ffffffffffffffff', '1969-12-31 23:59:59.999999'],
  ['timestamp', '01000000', '1970-01-02 00:00:00'],
  ['timestamptz', '0000000000000000', '1970-01-01 09:00:00+09'],
  ['timestamp_ns', '0100000000000000', '1970-01-01 00:00:00.000000001'],
  ['string', 'c3a927', "é'"],
  ['uuid', 'f79c3e09677c4bbda4793f349cb785e7', 'f79c3e09-677c-4bbd-a479-3f349cb785e7'],
  ['fixed[3]', '5c00ff', '\\x5C\\x00\\xFF'],
])('the %s stored as %s is %s to DuckDB', async (type, hex, expected) => {
  const bytes = Buffer.from(`aa${hex}bb`, 'hex');
  const text = valueText(type, decoderOf(type)!(bytes, 1, bytes.length - 1)!);
  const { rows } = await duck.answer(`SELECT ${literal(text)}::${duckDbType({ name: 'c', type })}::VARCHAR`);
  expect(rows).toEqual([[expected]]);
});
