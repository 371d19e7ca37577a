/** The backslash commands. */
import { didYouMean } from '../../../lib/basics/suggest.js';
import { NunatakError } from '../../../lib/errors.js';
import type { Display } from './display.js';

/** SQL to run, a line to print, or the end of the shell. */
export type Action = { readonly sql: string } | { readonly say: string } | 'quit';

interface Command {
  readonly names: readonly string[];
  readonly usage?: string;
  readonly summary: string;
  run(argument: string, display: Display): Action;
}

const show = (what: string, place: string): Action => ({ sql: `SHOW ${what}${place && ` FROM ${place}`}` });

const COMMANDS: readonly Command[] = [
  { names: ['?', 'h', 'help'], summary: 'Show this help', run: () => ({ say: help() }) },
  { names: ['q', 'quit'], summary: 'Leave, as do exit and Ctrl-D', run: () => 'quit' },
  { names: ['l'], summary: 'List the catalogs', run: () => show('CATALOGS', '') },
  { names: ['dn'], usage: '[CATALOG]', summary: 'List the schemas', run: (catalog) => show('SCHEMAS', catalog) },
  { names: ['dt'], usage: '[SCHEMA]', summary: 'List the tables and views', run: (schema) => show('TABLES', schema) },
  {
    names: ['d'],
    usage: '[TABLE]',
    summary: "List a table's columns",
    run: (table) => (table ? { sql: `DESCRIBE ${table}` } : show('TABLES', '')),
  },
  {
    names: ['x'],
    usage: '[on|off|auto]',
    summary: 'Give each value a line. With auto, when a table is too wide',
    run(argument, display) {
      display.vertical = oneOf(argument || (display.vertical === 'on' ? 'auto' : 'on'), ['on', 'off', 'auto']);
      return { say: `The vertical layout is ${display.vertical}.` };
    },
  },
  {
    names: ['format'],
    usage: '[table|csv|json|jsonl]',
    summary: 'Choose the form of results',
    run(argument, display) {
      display.format = oneOf(argument || display.format, ['table', 'csv', 'json', 'jsonl']);
      return { say: `The format is ${display.format}.` };
    },
  },
  {
    names: ['limit'],
    usage: '[ROWS|off]',
    summary: 'Choose how many rows a table shows',
    run(argument, display) {
      if (!/^([1-9]\d*|off|)$/i.test(argument)) throw refusal(argument, 'a number of rows, or off');
      if (argument) display.mostRows = Number(argument) || Infinity;
      return { say: `The limit is ${Number.isFinite(display.mostRows) ? display.mostRows : 'off'}.` };
    },
  },
  {
    names: ['timing'],
    usage: '[on|off]',
    summary: "Show each statement's time, and what it read",
    run(argument, display) {
      const state = oneOf(argument || (display.isTimed ? 'off' : 'on'), ['on', 'off']);
      display.isTimed = state === 'on';
      return { say: `Timing is ${state}.` };
    },
  },
];

const KEYS = [
  ['\\G', 'End a statement, and show its result vertically'],
  ['\\r', 'Drop the statement that is being typed'],
  ['Tab', 'Complete a word. A second Tab lists the choices'],
  ['Up, Down', 'Recall earlier statements'],
  ['Ctrl-C', 'Cancel the running statement, or drop what is typed'],
] as const;

export const COMMAND_NAMES = COMMANDS.flatMap(({ names }) => names.map((name) => `\\${name}`));

export function runCommand(name: string, argument: string, display: Display): Action {
  const command = COMMANDS.find(({ names }) => names.includes(name));
  if (command) return command.run(argument, display);
  const nearest = didYouMean(`\\${name}`, COMMAND_NAMES);
  throw new NunatakError('INVALID_QUERY', `There is no command \\${name}.${nearest} \\? lists them.`);
}

function help(): string {
  const commands = COMMANDS.map(({ names, usage = '', summary }) => [`\\${names[0]} ${usage}`, summary] as const);
  const lines = [...commands, ...KEYS].map(([usage, summary]) =>
    usage.length < 18 ? `  ${usage.padEnd(18)}${summary}` : `  ${usage}\n${' '.repeat(20)}${summary}`,
  );
  return ['A statement ends at a semicolon.', '', ...lines].join('\n');
}

function oneOf<const T extends string>(argument: string, choices: readonly T[]): T {
  const choice = choices.find((each) => each === argument.toLowerCase());
  if (choice) return choice;
  throw refusal(argument, `one of ${choices.join(', ')}`);
}

function refusal(argument: string, expected: string): NunatakError {
  return new NunatakError('INVALID_QUERY', `Expected ${expected}, and not "${argument}"`);
}
