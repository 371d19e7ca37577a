import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { splitScript, tokenize } from '../../../../lib/sql/parsing/tokens.js';
import { openDuckDb } from '../../../support/duckdb.js';

const duck = await openDuckDb();
afterAll(duck.close);

const VALUES = [
  "';'",
  "'it''s; --'",
  "'back\\'",
  "E'\\';'",
  "e'\\\\'",
  "$$;'$$",
  '$a$ $$; $a$',
  '$é$;$é$',
  '1 AS "a;""b"',
  '1 AS a$b$',
  "'/*'",
  '1 +-- ;\n2',
  '2 */* ; */ 3',
  '1.e2',
  "'😀'",
];
const BLANKS = [' ', '\r\n', '\u00a0', "-- ';\n", '-- "\r', "/* '; /* ; */ ; */"];

test('a script is cut exactly where its statements end, whatever stands in quotes and comments', async () => {
  const blank = fc.constantFrom(...BLANKS);
  const statement = fc.tuple(blank, fc.constantFrom(...VALUES)).map(([gap, value]) => `SELECT ${gap}${value}`);
  await fc.assert(
    fc.asyncProperty(fc.array(fc.tuple(statement, blank, blank), { minLength: 1, maxLength: 4 }), async (parts) => {
      const script = parts.map(([sql, before, after]) => `${sql}${before};${after}`).join('');
      const pieces = [...splitScript(script)];
      expect(pieces.map((piece) => piece.trimStart())).toEqual(parts.map(([sql]) => sql));
      // DuckDB no longer takes a no-break space for a space once it has met a quote in a block comment.
      const parsed = `json_serialize_sql('${script.replaceAll('\u00a0', ' ').replaceAll("'", "''")}')`;
      const { rows } = await duck.answer(`SELECT json_array_length(${parsed}, 'statements')`);
      expect(rows).toEqual([[`${pieces.length}`]]);
    }),
    { seed: 1, numRuns: 150 },
  );
});

test('each statement of a script keeps its line and column', () => {
  expect([...splitScript("SELECT '😀'; SELECT 2;;\r\n-- note\n  SELECT 3")]).toEqual([
    "SELECT '😀'",
    `${' '.repeat(12)}SELECT 2`,
    '\n\n  SELECT 3',
  ]);
});

test.each(["'a; b", '"a; b', '$$a; b', '/* /* */ ; b'])('the unclosed %s is kept for the parser to report', (text) => {
  expect([...splitScript(`SELECT ${text}`)]).toEqual([`SELECT ${text}`]);
});

test('a token knows how many brackets and CASE expressions are open around it', () => {
  const depths = [...tokenize('f([CASE WHEN a THEN b END], (1 AS case)) c')].map(({ depth }) => depth);
  expect(depths.join('')).toBe('001233332111222100');
});

test('a string or a name of a million characters is one token', () => {
  for (const text of [`'${"a''".repeat(340_000)}'`, 'é'.repeat(1_000_000), `E'${'\\a'.repeat(500_000)}'`]) {
    expect([...tokenize(text)]).toHaveLength(1);
  }
});
