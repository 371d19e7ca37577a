import { expect, test } from 'vitest';
import { optionsByTable, parseTableOptions } from '../../../../lib/tables/files/table-options.js';

test('options are parted by their tables, whose names may have dots', () => {
  const given = { 'Sales.delimiter': 'tab', 'sales.header': 'no', 'archive.v1.2.encoding': 'latin1' };
  expect(Object.fromEntries(optionsByTable(given))).toEqual({
    sales: { delimiter: '\t', header: false },
    'archive.v1.2': { encoding: 'windows-1252' },
  });
});

test('a list of types takes names with spaces, commas and quotes', () => {
  const types = 'unit price decimal(10, 2), "a, ""b""" text,at timestamp with time zone';
  expect(parseTableOptions({ types }).types).toEqual([
    { name: 'unit price', type: 'DECIMAL(10,2)' },
    { name: 'a, "b"', type: 'VARCHAR' },
    { name: 'at', type: 'TIMESTAMP WITH TIME ZONE' },
  ]);
});

test.each([
  ['skipRows', '1', /names no table/],
  ['t.skiprow', '1', /no table option skiprow of t\. Did you mean "skipRows"/],
  ['t.skipRows', '-1', /skipRows of t is wrong: expected a number/],
  ['t.delimiter', '||', /expected one character/],
  ['t.dateFormat', 'DD/MM/YYYY', /expected a year, a month and a day/],
  ['t.dateFormat', '%Y-%j', /%j is not one of/],
  ['t.types', "a VARCHAR'); --", /expected a name and then one of/],
  ['t.columns', 'a, A', /names that differ/],
])('%s=%s is refused', (key, value, message) => {
  expect(() => optionsByTable({ [key]: value })).toThrow(message);
});
