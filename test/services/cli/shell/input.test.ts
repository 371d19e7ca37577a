import { expect, it } from 'vitest';
import { cutInput } from '../../../../services/cli/shell/input.js';

it.each([
  'SELECT 1',
  "SELECT 'a;\n\\q",
  'SELECT "a;b',
  'SELECT $x$ ; $x$',
  String.raw`SELECT E'\'; \q'`,
  'SELECT 1 -- ; \\q\n',
  '/* ; /* ; */ ;',
  'SELECT\nexit\n',
])('waits for more after %j', (text) => expect(cutInput(text)).toEqual({ entries: [], rest: text }));

it.each(['', ' \n', '-- a note\n', '/* ; */\n', 'SELECT 1 \\r\n'])('finds nothing in %j', (text) => {
  expect(cutInput(text)).toEqual({ entries: [], rest: '' });
});

it('takes the statements that have ended, and keeps the next', () => {
  expect(cutInput('FROM a; FROM b; FROM')).toEqual({
    entries: [{ kind: 'sql', script: 'FROM a; FROM b;' }],
    rest: ' FROM',
  });
});

it.each([
  ['\\d "it\'s";\n', 'd', '"it\'s"'],
  ['  \\x;', 'x', ''],
  ['Quit;\n', 'q', ''],
  ['exit\r\n', 'q', ''],
  ['help', '?', ''],
])('reads %j as a command', (text, name, argument) => {
  expect(cutInput(text)).toEqual({ entries: [{ kind: 'command', name, argument }], rest: '' });
});

it('runs a command in the middle of a statement, and keeps the statement', () => {
  expect(cutInput("SELECT\n\\d it's\n1\\G FROM t\\g").entries).toEqual([
    { kind: 'command', name: 'd', argument: "it's" },
    { kind: 'sql', script: 'SELECT\n\n1', isVertical: true },
    { kind: 'sql', script: '\n\n FROM t', isVertical: false },
  ]);
});
