/**
 * The SELECT that gives a MERGE's rows. Each kind of WHEN has a join of its own, in which just the tables are visible that its
 * expressions may use. One CASE picks the clause and makes its row, so that each condition is tested once.
 *
 *   MATCHED                 source JOIN target
 *   NOT MATCHED             source ANTI JOIN target
 *   NOT MATCHED BY SOURCE   target ANTI JOIN source
 */
import { groupBy } from '../../basics/collections.js';
import { NunatakError } from '../../errors.js';
import type { Engine } from '../engine.js';
import { VOLATILE } from '../functions.js';
import { quoteName, quoteText } from '../quote.js';
import { assigned } from './change-queries.js';
import { type Composer, joinPieces, type Piece } from './composer.js';
import { parseComposed, type RowScope } from './row-scope.js';
import { columnsFor, placeName, type Values, valuesFor, wholeRow } from './target-columns.js';
import type { Merge, MergeAction, MergeClause } from './write-statement.js';

export interface Effects {
  readonly inserts: boolean;
  readonly deletes: boolean;
}

export interface MergeSource {
  /** A join has none. */
  readonly alias?: string;
  /** Of a table that has no alias of its own. */
  readonly path?: readonly string[];
  /** Needed only by a clause that takes them all. */
  readonly columns?: readonly string[];
}

const MATCHED_TWICE =
  'MERGE cannot change a row twice, and a row of the table matched more than one row of the source. ' +
  'Remove duplicates from the source, or narrow the ON condition.';
const AS_SUBQUERY = 'Write it as a subquery: USING (SELECT ...) AS source.';

export async function readMergeSource(engine: Engine, composer: Composer, { source }: Merge): Promise<MergeSource> {
  const root = await parseComposed(engine, composer.query('SELECT * FROM ', source, ' WHERE true'));
  if (root.type !== 'SELECT_NODE' || root.from_table.type === 'JOIN') return {};
  const from = root.from_table;
  if (from.alias) return { alias: from.alias };
  if (from.type === 'BASE_TABLE') return { alias: from.qualified_name.path.at(-1), path: from.qualified_name.path };
  return { alias: from.type === 'TABLE_FUNCTION' ? from.function.function_name : 'unnamed_subquery' };
}

/** One that does nothing at all counts as inserting, so that its query has columns. */
export function mergeEffects({ clauses }: Merge): Effects {
  const effects = clauses.map(({ action }) => effectsOf(action));
  const deletes = effects.some((it) => it.deletes);
  return { inserts: !deletes || effects.some((it) => it.inserts), deletes };
}

function effectsOf(action: MergeAction): Effects {
  const kind = action.kind === 'copy' ? action.as : action.kind;
  return { inserts: kind === 'insert' || kind === 'update', deletes: kind === 'delete' || kind === 'update' };
}

export function mergeQuery(merge: Merge, scope: RowScope, source: MergeSource): Piece[] {
  const { ctes, join } = merge;
  const groups = [...groupBy(merge.clauses, ({ when }) => when)];
  if (source.path) scope.knowsOnlyByName(source.path);
  if (source.alias === undefined && groups.length > 1) checkRepeatable(merge);
  // All the joins must see the same rows of the source.
  const shared = [
    ctes.length > 0 ? ', ' : 'WITH ',
    `"#source" AS ${groups.length > 1 ? '' : 'NOT '}MATERIALIZED (SELECT * FROM `,
    merge.source,
    ')',
  ];
  const from = source.alias === undefined ? ['(', merge.source, ')'] : [`"#source" AS ${quoteName(source.alias)}`];
  const on = 'on' in join ? [' ON (', scope.expression(join.on), ')'] : [' USING ', join.using];
  const joins = {
    MATCHED: [...from, ` JOIN ${scope.table}`, ...on],
    'NOT MATCHED': [...from, ` ANTI JOIN ${scope.table}`, ...on],
    'NOT MATCHED BY SOURCE': [`${scope.table} ANTI JOIN `, ...from, ...on],
  };
  const rows = new MergeRows(scope, source, mergeEffects(merge));
  const arms = groups.map(([when, clauses]) => rows.select(clauses, joins[when]));
  return [ctes, ...(source.alias === undefined ? [] : shared), ' ', ...joinPieces(arms, ' UNION ALL ')];
}

/** The tables of a join keep their names only where it stands, so it is run for each kind of WHEN. */
function checkRepeatable({ ctes, source, table }: Merge): void {
  const loose = [...ctes, ...source].find(
    ({ word }) => /^(LIMIT|OFFSET|SAMPLE|TABLESAMPLE)$/.test(word) || VOLATILE.has(word.toLowerCase()),
  );
  if (!loose) return;
  const message = `The source is a join with ${loose.text}, and may give other rows each time. ${AS_SUBQUERY}`;
  throw new NunatakError('UNSUPPORTED', message + table.where());
}

/** Makes the rows of the clauses. Each is a struct of the columns that the query gives, or NULL for none. */
class MergeRows {
  private readonly types: string[];

  constructor(
    private readonly scope: RowScope,
    private readonly source: MergeSource,
    private readonly effects: Effects,
  ) {
    const values = scope.target.columns.map(({ type }) => type);
    this.types = this.inOrder(values, ['VARCHAR', 'BIGINT'], 'BOOLEAN');
  }

  /** The clauses are all of one kind. */
  select(clauses: readonly MergeClause[], from: readonly Piece[]): Piece[] {
    const { types, scope } = this;
    const member = (at: number): string => `"#row".${placeName(at)}`;
    const rowType = `STRUCT(${types.map((type, at) => `${placeName(at)} ${type}`).join(', ')})`;
    const branches = clauses.flatMap((clause) => {
      const condition = clause.condition ? scope.expression(clause.condition) : 'true';
      return [' WHEN (', condition, ') THEN ', ...this.row(clause)];
    });
    const file = this.effects.inserts ? scope.target.columns.length : 0;
    const count = `count(${member(file)}) OVER (PARTITION BY ${member(file + 1)}, ${member(file)})`;
    const mayRepeat = clauses.some(({ when, action }) => when === 'MATCHED' && effectsOf(action).deletes);
    return [
      `SELECT ${types.map((_, at) => `${member(at)} AS "#c${at}"`).join(', ')} FROM (SELECT CASE`,
      ...branches,
      ` ELSE CAST(NULL AS ${rowType}) END AS "#row" FROM `,
      ...from,
      ') WHERE "#row" IS NOT NULL',
      mayRepeat ? ` QUALIFY CASE WHEN ${count} > 1 THEN error(${quoteText(MATCHED_TWICE)}) ELSE true END` : '',
    ];
  }

  private inOrder<T>(values: readonly T[], rowId: readonly [T, T], isInserted: T): T[] {
    const { inserts, deletes } = this.effects;
    return [...(inserts ? values : []), ...(deletes ? rowId : []), ...(inserts && deletes ? [isInserted] : [])];
  }

  private row(clause: MergeClause): Piece[] {
    const { scope } = this;
    const { action, when } = clause;
    if (action.kind === 'nothing') return ['NULL'];
    if (action.kind === 'error') {
      const detail = action.message ? [", ': ', (", scope.expression(action.message), ')'] : [];
      return [`error(concat(${quoteText(`MERGE met its ERROR clause WHEN ${when}`)}`, ...detail, '))'];
    }
    const { inserts, deletes } = effectsOf(action);
    const members = this.inOrder<Piece[]>(
      wholeRow(scope.target, this.values(clause), inserts && deletes ? scope.old : (): string => 'NULL'),
      deletes ? [[scope.file], [scope.position]] : [['CAST(NULL AS VARCHAR)'], ['CAST(NULL AS BIGINT)']],
      [`${inserts}`],
    );
    return ['struct_pack(', ...joinPieces(members.map((value, at) => [`${placeName(at)} := `, ...value])), ')'];
  }

  private values({ action, where }: MergeClause): Values {
    const { scope } = this;
    if (action.kind === 'update') return assigned(action.assignments, scope);
    if (action.kind === 'insert') {
      const given = action.values.map((value) => scope.expression(value));
      return valuesFor(columnsFor(scope.target, action.columns, given.length, where), given);
    }
    if (action.kind !== 'copy') return new Map();
    const { alias, columns = [] } = this.source;
    if (alias === undefined)
      throw new NunatakError('UNSUPPORTED', `This takes all the columns of a join. ${AS_SUBQUERY}${where()}`);
    const names = action.isByName ? columns.map((name) => ({ name, where })) : undefined;
    const given = columns.map((name) => quoteName(alias, name));
    return valuesFor(columnsFor(scope.target, names, given.length, where), given);
  }
}
