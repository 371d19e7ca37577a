import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import stringWidth from 'string-width';
import { expect, it } from 'vitest';
import { layOut, type Vertical } from '../../../../services/cli/shell/layout.js';

const COLUMNS = [
  { name: 'n', type: 'INTEGER' },
  { name: '名前', type: 'VARCHAR' },
];

const laidOut = (pages: unknown[][][], width: number, vertical: Vertical = 'auto', columns = COLUMNS) =>
  text(layOut(columns, Readable.from(pages), vertical, width));

it('wraps long text at spaces, and between wide characters', async () => {
  const rows = [
    [1, 'the quick brown fox jumps over the lazy dog'],
    [22, '東'.repeat(16)],
  ];
  expect((await laidOut([rows], 36)).split('\n')).toEqual([
    '  n | 名前',
    `----+${'-'.repeat(31)}`,
    '  1 | the quick brown fox jumps ',
    '    | over the lazy dog',
    ` 22 | ${'東'.repeat(14)}`,
    '    | 東東',
    '',
  ]);
});

it('gives each value a line when the table cannot fit, unless that is turned off', async () => {
  const rows = [[null, 'x'.repeat(20)]];
  expect(await laidOut([rows], 24)).toBe(
    `-[ row 1 ]${'-'.repeat(14)}\n n    | NULL\n 名前 | ${'x'.repeat(15)}\n      | xxxxx\n`,
  );
  expect(await laidOut([rows], 24, 'off')).toContain(` NULL | ${'x'.repeat(20)}\n`);
});

it('prints the header again only when later rows are wider', async () => {
  const table = await laidOut([[[1, 'a']], [[2, 'b']], [[300, 'c']]], 80);
  expect(table.match(/名前/g)).toHaveLength(2);
  expect(table).toMatch(/-\n 300 \| c\n$/);
});

it('cuts a huge value and says so, but not in the layout that was asked for', async () => {
  const rows = [[1, 'x'.repeat(2500)]];
  expect(await laidOut([rows], 3000)).toContain('x... (500 more characters');
  expect((await laidOut([rows], 80, 'on')).match(/x/g)).toHaveLength(2500);
});

it('never passes the width, nor loses or parts a character', async () => {
  const family = '👩‍👩‍👧';
  const value = fc.string({ unit: fc.constantFrom('x', ' ', '東', 'e\u0301', family), maxLength: 70, size: 'max' });
  const property = fc.asyncProperty(
    fc.array(value, { minLength: 1, maxLength: 4 }),
    fc.integer({ min: 20, max: 120 }),
    async (row, width) => {
      const columns = row.map(() => ({ name: 'c', type: 'VARCHAR' }));
      const table = await laidOut([[row]], width, 'auto', columns);
      expect(Math.max(...table.split('\n').map((line) => stringWidth(line)))).toBeLessThanOrEqual(width);
      for (const each of ['x', '東', 'e\u0301', family])
        expect(table.split(each).length).toBe(row.join().split(each).length);
    },
  );
  await fc.assert(property, { numRuns: 25 });
});
