import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { openCases, type Row, withCases } from './tables.js';

const CLEAN = 'id,name,price\n1,Zoë,2.5\n2,"b, c",\n';
const ROWS = ['id BIGINT, name VARCHAR, price DOUBLE', ['1', 'Zoë', 2.5], ['2', 'b, c', null]];
const UTF16 = Buffer.from(`\ufeff${CLEAN}`, 'utf16le');
const ANSI = Buffer.from('a,b\nx,y\n\x80,\xe9\n', 'latin1');

const set = (files: Row[1], options: Record<string, string>) => ({ files, options }) as Row[1];
const jsonl = (files: string, options = {}) => ({ files, options, ending: 'jsonl' });
const lines = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => `${line(index)}\n`).join('');

/** A file whose column `v` has these values, beside a column of text. */
const column = (...values: string[]) => `k;v\n${values.map((value) => `x;${value}\n`).join('')}`;
const typed = (type: string, ...values: unknown[]) => [`k VARCHAR, v ${type}`, ...values.map((value) => ['x', value])];
const asText = (...values: string[]): [string, unknown[]] => [column(...values), typed('VARCHAR', ...values)];

// prettier-ignore
const LAYOUTS: Row[] = [
  ['nothing odd', CLEAN, ROWS],
  ['a byte order mark and CRLF', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`, ROWS],
  ['mixed line endings, and none at the end', 'id,name,price\r\n1,Zoë,2.5\r2,"b, c",', ROWS],
  ['semicolons and decimal commas', 'id;name;price\n1;Zoë;2,5\n2;b, c;\n', ROWS],
  ["Excel's line that names the delimiter", 'sep=^\nid^name^price\n1^Zoë^2.5\n2^b, c^\n', ROWS],
  ['tabs, gzipped', { files: gzipSync('id\tname\tprice\n1\tZoë\t2.5\n2\tb, c\t\n'), ending: 'tsv.gz' }, ROWS],
  ['blank rows, and rows of delimiters', '\nid,name,price\n,,\n1,Zoë,2.5\n  \n2,"b, c",\n,\n\n', ROWS],
  ['empty columns at the end', 'id,name,price,,\n1,Zoë,2.5,,\n2,"b, c",,,,\n', ROWS],
  ['a space after each comma', 'id, name, price\n1, Zoë, 2.5\n2, "b, c", \n', ROWS],
  ['a title', `Sales\nExported,2024-01-01\n\n${CLEAN}`, ROWS],
  ['a title that is padded with commas', `Sales,,\n${CLEAN}`, ROWS],
  ['a title above columns of text', 'Names\n\na,b\nx,y\n', ['a VARCHAR, b VARCHAR', ['x', 'y']]],
  ['a line that may be a title', 'a,\nx,y\nz,w\n', /^Line 1 of .* may be a title or the header.* skipRows to 1 .* or to 0/],
  ['that line, settled', set('a,\nx,y\n', { skipRows: '0' }), ['a VARCHAR, column1 VARCHAR', ['x', 'y']]],
  ['a title as wide as the table', `Sales,by,region\n\n${CLEAN}`, /^Line 1 .* skipRows to 2/],
  ['that title, settled', set(`Sales,by,region\n\n${CLEAN}`, { skipRows: '2' }), ROWS],
  ['no header', '1,x\n2,y\n', /^Line 1 .* the header or a row of data.* header to true or false/],
  ['no header, and names from an option', set('1,x\n', { header: 'false', columns: 'n, "a,b"' }), ['n BIGINT, a,b VARCHAR', ['1', 'x']]],
  ['no header, and a code first', '00501,x,0.5\n10001,y,1.5\n', /the header or a row of data, since it has "00501"/],
  ['no header, and NA first', 'x,NA\ny,1\n', /the header or a row of data, since it has "NA"/],
  ['no header, and a NULL first', 'x,,u\ny,1,v\n', /the header or a row of data, since it has no name above/],
  ['no header, and prices', 'x,$5\ny,$6\n', /the header or a row of data, since it has "\$5"/],
  ['an index without a name', ',k\n0,x\n', ['column0 BIGINT, k VARCHAR', ['0', 'x']]],
  ['ranges and NA for names', 'k,0-17,NA\nx,1,2\n', ['k VARCHAR, 0-17 BIGINT, NA BIGINT', ['x', '1', '2']]],
  ["R's row names", 'a,b\nr,NA,NA\ns,1,2\nt,3,4\n', /^Line 2 .* has 3 fields.* header to true and name every field in columns/],
  ['those names, settled', set('a\tb\nr\t1\t2\n', { header: 'true', columns: 'row, a, b', delimiter: 'tab' }), ['row VARCHAR, a BIGINT, b BIGINT', ['r', '1', '2']]],
  ['one column of lists', 'tags\na|b|c\nd|e|f\n', /^Line 1 .* title or the header.* one column, set delimiter/],
  ['one column of addresses', 'place\nElm St, Ely, UK\nOak St, Ayr, UK\n', /^Line 1 .* one column, set delimiter/],
  ['a title right above text', 'Names\na,b,c\nx,y,z\n', ['a VARCHAR, b VARCHAR, c VARCHAR', ['x', 'y', 'z']]],
  ['notes beside one row', 'name,,\nann,,\nbob,see,this\ncy,,\n', /^Line 1 .* title or the header/],
  ['two lines of title as wide as the table', 'Report,Sales\nBy,Ann\n\na,b\n1,2\n', /^Line 1 .* skipRows to 3/],
  ['a title that begins with a quote', `"Sales" by day\n\n${CLEAN}`, /^Line 1 .* is a title, set skipRows/],
  ['one column and NULLs in quotes', 'a\n""\n1\n""\n', ['a BIGINT', [null], ['1'], [null]]],
  ['years for names', set('k,2023\nx,1\n', { header: 'true' }), ['k VARCHAR, 2023 BIGINT', ['x', '1']]],
  ['empty and repeated names', ',a,A,a_1\n0,1,2,3\n', ['column0 BIGINT, a BIGINT, A_2 BIGINT, a_1 BIGINT', ['0', '1', '2', '3']]],
  ['two delimiters that fit', 'a,b;c\nx,y;z\n', /may be parted by "," or by ";".* option delimiter/],
  ['line breaks in quotes', 'a,b\r\n"x\ny","z\r\n""w"""\r\n', ['a VARCHAR, b VARCHAR', ['x\ny', 'z\r\n"w"']]],
  ['a short row after such a break', 'a,b\n"x\ny",1\nz\n', /^Line 4 .* has 1 field, and the header on line 1 has 2.* padRows/],
  ['short rows, padded', set('a,b\nx,1\nz\n', { padRows: 'true' }), ['a VARCHAR, b BIGINT', ['x', '1'], ['z', null]]],
  ['a long row, far down', `a,b\n${lines(50_000, (i) => `x,${i}`)}x,1,2\n`, /^Line 50002 .* has 3 fields/],
  ['a quote that is never closed', 'a,b\nx,y\n"z,w\nu,v\n', /^Line 3 .* never closed.* quote to none/],
  ['quotes as plain text', set('a,b\n"z,w"\n', { quote: 'none' }), ['a VARCHAR, b VARCHAR', ['"z', 'w"']]],
  ['quotes after backslashes', set('a,b\n"x\\"y",5" nail\n', { escape: '\\' }), ['a VARCHAR, b VARCHAR', ['x"y', '5" nail']]],
  ['a row of totals', 'k,n\na,1\nb,2\nTotal,3\n', /^Line 4 .* row of totals.* skipLastRows/],
  ['a row of units', 'a,b\nkg,m\n1,2\n3,4\n', /^Line 2 .* row of units.* skipFirstRows/],
  ['both, left out', set('a,b\nkg,m\n1,2\nTotal,2\nEnd\n', { skipFirstRows: '1', skipLastRows: '2' }), ['a BIGINT, b BIGINT', ['1', '2']]],
  ['a value that begins as a byte order mark does', 'Title\n\na,b\n\ufeffx,1\n', ['a VARCHAR, b BIGINT', ['\ufeffx', '1']]],
  ['its header twice', 'a,b\n1,2\na,b\n3,4\n', /^Line 3 .* repeats the header/],
  ['one column and a blank line', 'a\n1\n\n2\n', /^Line 3 .* may be a NULL.* blankRows/],
  ['that line, kept', set('a\n1\n\n2\n', { blankRows: 'keep' }), ['a BIGINT', ['1'], [null], ['2']]],
  ['only a header', 'a,b\n', ['a VARCHAR, b VARCHAR']],
  ['nothing', '', /no header and no value in .*\.csv/],
  ['UTF-16 and its mark', UTF16, ROWS],
  ['UTF-16 the other way round, gzipped', { files: gzipSync(Buffer.from(UTF16).swap16()), ending: 'csv.gz' }, ROWS],
  ['UTF-16 without its mark', UTF16.subarray(2), /is not text in utf-8.* option encoding/],
  ['that text, and the option', set(UTF16.subarray(2), { encoding: 'utf-16le' }), ROWS],
  ['a mark that contradicts the option', set(`\ufeff${CLEAN}`, { encoding: 'windows-1252' }), ROWS],
  ["a workbook's bytes", 'PK\x03\x04\x14\0', /is a workbook or a zip archive/],
  ['Windows-1252', ANSI, /^Line 3 .* option encoding.* --table-option t\d+\.OPTION=VALUE/],
  ['Windows-1252, and the option', set(ANSI, { encoding: 'windows-1252' }), ['a VARCHAR, b VARCHAR', ['x', 'y'], ['€', 'é']]],
  ['a gzip that lacks its end', { files: gzipSync(CLEAN).subarray(0, -4), ending: 'csv.gz' }, /\.csv\.gz is a gzip file that is cut short/],
  ['a row past the limit', `a,b\nx,${'y'.repeat(17 * 2 ** 20)}\n`, /^Line 2 .* more than 16\.0 MiB/],
];

// prettier-ignore
const TYPES: Row[] = [
  ['leading zeros', ...asText('007', '12')],
  ['telephone numbers and codes', ...asText('+4930123', '12E3')],
  ['more digits than BIGINT has', ...asText('9223372036854775808')],
  ['long integers', column('9223372036854775807', '-1'), typed('BIGINT', '9223372036854775807', '-1')],
  ['long integers beside a fraction', ...asText('9007199254740993', '0.5')],
  ['more digits than DOUBLE has', ...asText('0.12345678901234567890')],
  ['words for NULL among numbers', column('NA', ' 1e-3 ', '\\N'), typed('DOUBLE', null, 0.001, null)],
  ['those words among text', ...asText('NA', 'DE')],
  ['a text for NULL', set(column('-', 'DE'), { nullText: '-' }), typed('VARCHAR', null, 'DE')],
  ['1.234', column('7', '1.234'), /^Line 3 .* has "1\.234" in v.* decimalSeparator .* "v VARCHAR"/],
  ['1.234, and the option', set(column('7', '1.234'), { decimalSeparator: ',' }), typed('BIGINT', '7', '1234')],
  ['1,234 beside a value that tells', column('1,234', '2,000.5'), typed('DOUBLE', 1234, 2000.5)],
  ['1.234 beside a column that tells', 'a;b\n1.234;0,5\n', ['a BIGINT, b DOUBLE', ['1234', 0.5]]],
  ['a comma in a field of a file of commas', 'k,v\nx,"1,2"\n', /has "1,2" in v.* decimalSeparator/],
  ['typeset numbers', column('1\u00a0234,5', '\u22122'), typed('DOUBLE', 1234.5, -2)],
  ['01/02/2024', column('01/01/2024', '01/02/2024'), /^Line 3 .* "01\/02\/2024" .* dateFormat to %d\/%m\/%Y or %m\/%d\/%Y/],
  ['that date, and the option', set(column('01/02/2024'), { dateFormat: '%m/%d/%Y' }), typed('DATE', '2024-01-02')],
  ['that date beside one that tells', column('01/02/2024', '13/2/2024 3:04 PM'), typed('TIMESTAMP', '2024-02-01 00:00:00', '2024-02-13 15:04:00')],
  ['dates that contradict each other', ...asText('13/01/2024', '01/13/2024')],
  ['a day that does not exist', ...asText('2023-02-28', '2023-02-29')],
  ['a year of two digits', column('31/12/24'), /two digits for its year.* dateFormat/],
  ['names of months', column('5 jan 2024 10:00:01.5'), typed('TIMESTAMP', '2024-01-05 10:00:01.5')],
  ['packed dates', set(column('20240131'), { dateFormat: '%Y%m%d' }), typed('DATE', '2024-01-31')],
  ['zones', column('2024-01-01T10:00+02:00', '2024-01-01 10:00:00.1234560Z'), typed('TIMESTAMP WITH TIME ZONE', '2024-01-01 08:00:00+00', '2024-01-01 10:00:00.123456+00')],
  ["BigQuery's and Snowflake's zones", column('2024-01-01 10:00:00 UTC', '2024-01-01 10:00:00.000 -0800', '2024-01-01 10:00 +01'), typed('TIMESTAMP WITH TIME ZONE', '2024-01-01 10:00:00+00', '2024-01-01 18:00:00+00', '2024-01-01 09:00:00+00')],
  ['hours of one digit', column('2024-01-01 9:05:00', '2024-01-01 0:05'), typed('TIMESTAMP', '2024-01-01 09:05:00', '2024-01-01 00:05:00')],
  ['a zone in the format', set(column('1.2.2024 10.30 +0100'), { timestampFormat: '%d.%m.%Y %H.%M %z' }), typed('TIMESTAMP WITH TIME ZONE', '2024-02-01 09:30:00+00')],
  ['times with and without a zone', ...asText('2024-01-01T10:00:00Z', '2024-01-01T10:00:00')],
  ['nanoseconds', ...asText('2024-01-01 10:00:00.123456789')],
  ['a type from an option', set(column('1,50', '007'), { types: 'v DECIMAL(4, 1)' }), typed('DECIMAL(4,1)', '1.5', '7.0')],
  ['a value that the type would round', set(column('1.5', '1.25'), { types: 'v DECIMAL(4,1)' }), /^Line 3 .* "1\.25" in v, which the type DECIMAL\(4,1\) cannot hold/],
  ['a type for no column', set(column('1'), { types: 'w DATE' }), /option types names w, which is no column/],
];

// prettier-ignore
const JSON_FILES: Row[] = [
  ['keys that differ', jsonl('\ufeff{"a":1}\r\n\r\n{"b":"007","a":2.5}'), ['a DOUBLE, b VARCHAR', [1, null], [2.5, '007']]],
  ['nested values', jsonl('{"s":{"x":1},"l":[1]}\n{"s":{"y":"z"},"l":[0.5,null]}\n'), ['s STRUCT("x" BIGINT, "y" VARCHAR), l DOUBLE[]', [{ x: '1', y: null }, [1]], [{ x: null, y: 'z' }, [0.5, null]]]],
  ['values of several kinds', jsonl('{"a":1,"b":1}\n{"a":"x","b":[2]}\n'), ['a VARCHAR, b VARCHAR', ['1', '1'], ['x', '[2]']]],
  ['long numbers', jsonl('{"a":9007199254740993,"b":123456789012345678901234567890,"c":1.0}\n'), ['a BIGINT, b VARCHAR, c DOUBLE', ['9007199254740993', '123456789012345678901234567890', 1]]],
  ['long fractions', jsonl('{"a":0.12345678901234567890123,"l":[1.00000000000000000001,2],"m":[1e-400],"s":":0.12345678901234567890"}\n{"m":1}'), ['a VARCHAR, l VARCHAR[], m VARCHAR, s VARCHAR', ['0.12345678901234567890123', ['1.00000000000000000001', '2'], '["1e-400"]', ':0.12345678901234567890'], [null, null, '1', null]]],
  ['long fractions, and a type', jsonl('{"a":12345678901234567.89}\n{"a":1e17}\n', { types: 'a DECIMAL(20,2)' }), ['a DECIMAL(20,2)', ['12345678901234567.89'], ['100000000000000000.00']]],
  ['doubles of 17 digits', jsonl('{"a":0.10000000000000001,"l":[0.10000000000000001]}'), ['a DOUBLE, l DOUBLE[]', [0.1, [0.1]]]],
  ['a long number beside __proto__', jsonl('{"__proto__":1,"b":9007199254740993}\n{"b":0.5}\n'), ['__proto__ BIGINT, b VARCHAR', ['1', '9007199254740993'], [null, '0.5']]],
  ["Python's NaN", jsonl('{"a": NaN, "l": [-Infinity]}\n{"a": 1}\n'), ['a DOUBLE, l DOUBLE[]', ['NaN', ['-Infinity']], [1, null]]],
  ['dates, and numbers in quotes', jsonl('{"d":"2024-01-31","n":"1","m":"2"}\n', { types: 'm INTEGER' }), ['d DATE, n VARCHAR, m INTEGER', ['2024-01-31', '1', 2]]],
  ['one array', { files: '[\n {"a": "}\\"",\n  "b": [{}]},\n {"a": null}\n]\n', ending: 'json' }, ['a VARCHAR, b VARCHAR[]', ['}"', ['{}']], [null, null]]],
  ['an array that is cut short', jsonl('[{"a":1},\n{"a":2},\n'), /^Line 2 .* one whole array/],
  ['a line that is cut short', jsonl('{"a":1}\n{"a":'), /^Line 2 .* is not JSON/],
  ['a line that is no object', jsonl('{"a":1}\n7\n'), /^Line 2 .* must be a JSON object/],
  ['keys that differ by case', jsonl('{"a":1}\n{"A":2}\n'), /^Line 2 .* more than case/],
  ['a key twice', jsonl('{"a":1,"a":2}\n'), /t\d+\.jsonl .*duplicate key/],
  ['an option for CSV', jsonl('{"a":1}\n', { skipRows: '1' }), /option skipRows does not apply/],
];

// prettier-ignore
const FOLDERS: Row[] = [
  ['columns that differ in order, number and type', { 'a.csv': 'x,y\n1,2\n', 'b.tsv': 'Y\tz\tX\n007\ttrue\t0.5\n', 'c.csv': '' }, ['x DOUBLE, y VARCHAR, z BOOLEAN', [1, '2', null], [0.5, '007', true]]],
  ['a date that another file settles', { 'a.csv': 'd\n01/02/2024\n', 'b.csv': 'd\n01/13/2024\n' }, ['d DATE', ['2024-01-02'], ['2024-01-13']]],
  ['partitions, and glob characters in names', { 'p=1/[a]*.csv': 'x\nu\n', 'p=2/a?.csv': 'x\nv\n', 'p=2/ab.csv': 'x\nw\n' }, ['x VARCHAR, p BIGINT', ['u', '1'], ['v', '2'], ['w', '2']]],
  ['notes beside its data', { 'a.csv': 'x\n1\n', 'README.txt': 'x\n2\n', 'schema.json': '{}' }, ['x BIGINT', ['1']]],
  ['objects that differ between files', { 'a.json': '{"s":{"x":1}}', 'b.json': '{"t":2,"s":{"y":true}}', 'c.json': '{}' }, ['s STRUCT("x" BIGINT, "y" BOOLEAN), t BIGINT', [{ x: '1', y: null }, null], [{ x: null, y: true }, '2'], [null, null]]],
  ['files without endings, and a format', set({ '000000_0': 'x\n1\n' }, { format: 'csv' }), ['x BIGINT', ['1']]],
  ['files of text without headers', { 'a.csv': 'ann,Oslo\nbob,Rome\n', 'b.csv': 'cy,Bern\n' }, /b\.csv begins with other names than .*a\.csv.* option header/],
  ['those files, and the option', set({ 'a.csv': 'ann,Oslo\n', 'b.csv': 'cy,Bern\n' }, { header: 'false' }), ['column0 VARCHAR, column1 VARCHAR', ['ann', 'Oslo'], ['cy', 'Bern']]],
  ['a schema beside JSON', { 'a.jsonl': '{"x":1}', 'b.json': '{"x":2}', 'schema.json': '{"type":"object"}' }, ['x BIGINT', ['1'], ['2']]],
  ['a format, and a file that is packed another way', set({ 'a.csv': 'x\n1\n', 'b.csv.zst': 'x' }, { format: 'csv' }), /b\.csv\.zst is not a CSV file/],
  ['two formats', { 'a.csv': 'x\n1\n', 'b.jsonl': '{"x":2}' }, /b\.jsonl is not a CSV file/],
  ['a file that is packed another way', { 'a.csv': 'x\n1\n', 'b.csv.zst': 'x' }, /b\.csv\.zst is not a CSV file, plain or gzipped/],
];

const GROUPS = Object.entries({
  'a CSV file with': LAYOUTS,
  'a column of': TYPES,
  'a JSON file with': JSON_FILES,
  'a folder with': FOLDERS,
}).map(([title, rows]) => ({ title, cases: withCases(rows) }));

const lake = await openCases(
  GROUPS.flatMap(({ cases }) => cases.map(({ given }) => given)),
  'csv',
);

describe.each(GROUPS)('$title', ({ cases }) => {
  for (const { what, given, expected } of cases) {
    if (expected instanceof RegExp)
      test(`${what} is refused`, () => expect(lake.read(given)).rejects.toThrow(expected));
    else test(`${what} gives its rows`, async () => expect(await lake.read(given)).toEqual(expected));
  }
});
