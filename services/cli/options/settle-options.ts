import type { Command } from 'commander';
import { NunatakError } from '../../../lib/errors.js';
import { keyFor, LONG_FORMS, type Options, SECRETS, variableFor } from './options.js';

/** Adds to a command's flags what the variables and the config file give, and chooses among options that exclude each other. */
export async function settleOptions(command: Command): Promise<Options> {
  const { config } = command.opts<Options>();
  for (const key of LONG_FORMS) {
    if (process.env[variableFor(key)]) (await import('./config-file.js')).applyVariable(command, key, variableFor(key));
  }
  for (const key of SECRETS) {
    if (process.env[variableFor(key)]) command.setOptionValueWithSource(key, { env: variableFor(key) }, 'env');
  }
  if (config) await (await import('./config-file.js')).applyConfigFile(command, config);
  chooseSecrets(command);
  if (command.parent?.name() === 'token') chooseServerOrStore(command);
  else chooseServerOrData(command);
  return command.opts<Options>();
}

/** How directly the most direct of these was given, or -1. */
function rankOf(command: Command, ...names: (keyof Options)[]): number {
  return Math.max(...names.map((name) => ['config', 'env', 'cli'].indexOf(command.getOptionValueSource(name) ?? '')));
}

function chooseSecrets(command: Command): void {
  for (const key of SECRETS) {
    const [value, file] = [rankOf(command, key), rankOf(command, `${key}File`)];
    if (file > value) command.setOptionValue(key, { file: command.opts<Options>()[`${key}File`] });
    else if (file === value && file >= 0)
      throw new NunatakError('INVALID_QUERY', `Give ${keyFor(key)} or ${keyFor(key)}-file, not both`);
  }
}

/** A server has its own tables. One config file may name both, for `serve` and for its clients. */
function chooseServerOrData(command: Command): void {
  const [server, data] = [
    rankOf(command, 'server'),
    rankOf(command, 'lake', 'table', 'tableOption', 'catalog', 'catalogs'),
  ];
  if (server < 0 || data < server) return;
  if (data > server) command.setOptionValue('server', undefined);
  else if (command.getOptionValueSource('server') === 'cli') {
    throw new NunatakError(
      'INVALID_QUERY',
      'A server has its own tables. Give --server, or --lake, --table and --catalog.',
    );
  }
}

function chooseServerOrStore(command: Command): void {
  if (rankOf(command, 'nats', 'stateDir') > rankOf(command, 'server')) command.setOptionValue('server', undefined);
}
