import type { Parameter } from '../../../../lib/sql/parameters.js';
import { checkSqlSize } from '../../../../lib/sql/parsing/statement.js';
import { statementsOf, type Token } from '../../../../lib/sql/parsing/tokens.js';
import { PgError } from '../errors.js';
import type { Argument } from '../values/arguments.js';
import type { Column } from '../values/column-types.js';
import { type PgType, typeOfOid } from '../values/types.js';
import { type Command, readCommand } from './commands.js';
import { ParameterTypes } from './parameter-types.js';
import { isSetting } from './settings.js';
import { placeInList, StatementText } from './statement-text.js';

const UNKNOWN_OID = 705;

/** One parsed statement. */
export class Statement {
  readonly command: Command;
  readonly text: StatementText;
  readonly parameters: ParameterTypes;
  /** What the client was last told that it returns. A driver keeps that, and reads later rows by it. */
  told: readonly Column[] | undefined;

  constructor(sql: string, tokens: readonly Token[], oids: readonly number[] = []) {
    const { command, body } = readCommand(sql, tokens, isSetting);
    [this.command, this.text] = [command, new StatementText(body)];
    this.parameters = new ParameterTypes(this.text, oids.map(declaredType));
  }

  static parse(sql: string, oids: readonly number[]): Statement {
    checkSqlSize(sql);
    const [tokens = [], second] = statementsOf(sql);
    if (second) throw new PgError('syntax', 'A prepared statement cannot hold several statements');
    return new Statement(sql, tokens, oids);
  }

  /** What it takes of its connection's allowance. */
  get bytes(): number {
    return 2 * this.text.sql.length + 100 * this.parameters.count;
  }

  toRequest(given: readonly Argument[]): { sql: string; params: Parameter[] } {
    const params: Parameter[] = [];
    return { sql: this.text.render(given, placeInList(params)), params };
  }
}

function declaredType(oid: number, at: number): PgType | undefined {
  const type = typeOfOid(oid);
  if (type || oid === 0 || oid === UNKNOWN_OID) return type;
  throw new PgError(
    'unsupported',
    `The parameter $${at + 1} has the type ${oid}, which Nunatak lacks. Send it as text.`,
  );
}
