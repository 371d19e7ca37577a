import { expect, test } from 'vitest';
import { parseExactly } from '../../../../../lib/tables/iceberg/metadata/json.js';

test('numbers that a double might change come as text, and strings are left alone', async () => {
  const text = String.raw`{"a\\": [-9223372036854775808, -0.0, 1E+2, -5], "b": "\"9007199254740993\" 1.5"}`;
  expect(await parseExactly(text)).toEqual({
    'a\\': ['-9223372036854775808', '-0.0', '1E+2', -5],
    b: '"9007199254740993" 1.5',
  });
});

test('a file that ends inside a long string is refused', async () => {
  await expect(parseExactly(`{"a": "${'\\"x'.repeat(200_000)}`)).rejects.toThrow(SyntaxError);
});
