import { NunatakError } from '../../../../lib/errors.js';
import type { Statement } from '../../../../lib/sql/parsing/statement.js';
import { statementsOf } from '../../../../lib/sql/parsing/tokens.js';
import { Composer } from '../../../../lib/sql/writing/composer.js';
import { parseWrite } from '../../../../lib/sql/writing/parse-write.js';
import type { WriteStatement } from '../../../../lib/sql/writing/write-statement.js';
import type { Outcome } from '../../statement-runner.js';
import { alterTable } from './alter-table.js';
import { changeCatalog } from './change-catalog.js';
import { changeRows } from './change-rows.js';
import { createTable } from './create-table.js';
import { vacuumTable } from './vacuum-table.js';
import type { WriteTools } from './write-tools.js';

/** Carries out a statement that changes something, once. `toolsWith` gives tools with catalogs of their own. */
export async function runWrite(
  { explain, firstToken }: Statement & { kind: 'write' },
  { sql, parameters }: Pick<WriteTools['request'], 'sql' | 'parameters'>,
  toolsWith: (composer: Composer) => Promise<WriteTools>,
): Promise<Outcome> {
  const [all = []] = statementsOf(sql);
  const tokens = all.slice(firstToken);
  const statement = parseWrite(sql, tokens);
  if (explain && !hasQuery(statement))
    throw new NunatakError(
      'UNSUPPORTED',
      'EXPLAIN takes a query, INSERT, DELETE, UPDATE, MERGE or CREATE TABLE ... AS',
    );
  const tools = await toolsWith(new Composer(sql, tokens, parameters));
  switch (statement.kind) {
    case 'insert':
    case 'delete':
    case 'update':
    case 'merge':
      return changeRows(statement, tools, explain);
    case 'createTable':
      return createTable(statement, tools, explain);
    case 'alterTable':
      return alterTable(statement, tools);
    case 'vacuum':
      return vacuumTable(statement, tools);
    case 'optimize':
      return (await import('../../optimizing/optimize-table.js')).optimizeTable(statement, tools);
    case 'analyze':
      return (await import('../../statistics/analyze.js')).analyzeTable(statement, tools);
    case 'createMaterializedView':
    case 'refresh':
      return (await import('../../materialized/statements.js')).changeView(statement, tools);
    case 'drop':
      if (statement.what !== 'materialized view') return changeCatalog(statement, tools);
      return (await import('../../materialized/statements.js')).changeView(statement, tools);
    default:
      return changeCatalog(statement, tools);
  }
}

function hasQuery(statement: WriteStatement): boolean {
  return statement.kind === 'createTable' ? statement.query !== undefined : 'ctes' in statement;
}
