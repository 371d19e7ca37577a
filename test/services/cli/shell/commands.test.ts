import { expect, it } from 'vitest';
import { runCommand } from '../../../../services/cli/shell/commands.js';
import type { Display } from '../../../../services/cli/shell/display.js';

const fresh = (): Display => ({ format: 'table', vertical: 'auto', mostRows: 100, isTimed: false });

it.each([
  ['x', '', { vertical: 'on' }],
  ['x', 'OFF', { vertical: 'off' }],
  ['timing', '', { isTimed: true }],
  ['limit', '5', { mostRows: 5 }],
  ['limit', 'off', { mostRows: Infinity }],
  ['limit', '', {}],
  ['format', 'jsonl', { format: 'jsonl' }],
])('\\%s %s changes %j', (name, argument, change) => {
  const display = fresh();
  runCommand(name, argument, display);
  expect(display).toEqual({ ...fresh(), ...change });
});

it.each([
  ['d', 's."a b"', 'DESCRIBE s."a b"'],
  ['d', '', 'SHOW TABLES'],
  ['dt', 'system', 'SHOW TABLES FROM system'],
  ['dn', '', 'SHOW SCHEMAS'],
])('\\%s %s runs %s', (name, argument, sql) => expect(runCommand(name, argument, fresh())).toEqual({ sql }));

it.each([
  ['format', 'parquet', 'one of table, csv, json, jsonl'],
  ['limit', '0', 'a number of rows'],
  ['timeing', '', 'Did you mean "\\timing"?'],
])('\\%s %s is refused', (name, argument, message) => {
  expect(() => runCommand(name, argument, fresh())).toThrow(message);
});
