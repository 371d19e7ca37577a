import { extname } from 'node:path';
import { NunatakError } from '../../../lib/errors.js';
import { splitScript } from '../../../lib/sql/parsing/tokens.js';
import { type Format, FORMATS, type Options } from '../options/options.js';
import { readTextFile } from '../options/text-file.js';
import { isBinary } from '../output/formats.js';
import { writeOutput } from '../output/output.js';
import { stopSignal } from '../processes/stop-signals.js';
import { runStatements } from './run-statements.js';
import { withWarehouse } from './warehouse.js';

const OTHER_ENDINGS = new Map<string, Format>([
  ['', 'table'],
  ['txt', 'table'],
  ['ndjson', 'jsonl'],
  ['pq', 'parquet'],
  ['parq', 'parquet'],
  ['arrows', 'arrow'],
]);

/** `nunatak query`: runs statements in turn, and stops at the first that fails. */
export async function runQueryCommand(sql: string | undefined, options: Options): Promise<void> {
  const format = options.format ?? formatOf(options.output ?? '');
  if (isBinary(format) && options.output === undefined && process.stdout.isTTY) {
    throw new NunatakError(
      'INVALID_QUERY',
      `The ${format} format is not for a terminal. Write it to a file with -o FILE.`,
    );
  }
  const script = await readScript(sql, options);
  const signal = stopSignal();
  await withWarehouse(options, signal, async (api) => {
    await writeOutput(
      options.output,
      runStatements(api, statementsIn(script), Object.fromEntries(options.set), format, signal),
      signal,
    );
  });
}

function formatOf(path: string): Format {
  const ending = extname(path).slice(1).toLowerCase();
  const format = FORMATS.find((it) => it === ending) ?? OTHER_ENDINGS.get(ending);
  if (format) return format;
  throw new NunatakError(
    'INVALID_QUERY',
    `No format goes by the ending .${ending}. Give --format: ${FORMATS.join(', ')}.`,
  );
}

async function readScript(sql: string | undefined, { file }: Options): Promise<string> {
  if (sql !== undefined && file !== undefined)
    throw new NunatakError('INVALID_QUERY', 'Give the SQL or -f FILE, not both');
  if (sql === undefined && file === undefined && process.stdin.isTTY) {
    throw new NunatakError('INVALID_QUERY', 'Give the SQL, as in: nunatak query --lake FOLDER "SHOW TABLES"');
  }
  return sql ?? readTextFile(file ?? '-');
}

function* statementsIn(script: string): Generator<string> {
  let isEmpty = true;
  for (const sql of splitScript(script)) {
    isEmpty = false;
    yield sql;
  }
  if (isEmpty) throw new NunatakError('INVALID_QUERY', 'The SQL holds no statement');
}
