import { didYouMean, isNear } from '../../basics/suggest.js';
import { NunatakError } from '../../errors.js';
import { LIMITS } from '../../limits.js';
import { type Engine, EngineError } from '../engine.js';
import {
  AMPLIFYING,
  FORBIDDEN_FUNCTIONS,
  READS_CLOCK,
  SAFE_TABLE_FUNCTIONS,
  TABLE_FUNCTIONS_OVER_A_TABLE,
  VOLATILE,
} from '../functions.js';
import { type NamedColumns, namedColumns } from './named-columns.js';
import { foldName } from '../quote.js';
import type { Query } from './statement.js';
import {
  type AtSyntax,
  type CteSyntax,
  type ExpressionSyntax,
  parseQuery,
  type TableSyntax,
  visitSyntax,
} from './syntax.js';
import { locatedError, type Origin, pointAt } from '../errors/user-errors.js';

export interface TableReference {
  readonly path: readonly string[];
  /** Where it begins in the query, if the parser says. */
  readonly byte?: number;
  /** It is a table function's first argument. */
  readonly isArgument?: boolean;
  readonly hasAlias?: boolean;
  /** The unit of its AT clause, in capitals. */
  readonly at?: string;
  /** Points at the name in the user's text, for the end of a message. */
  readonly where: () => string;
}

export interface Inspection {
  readonly tables: readonly TableReference[];
  /** The CTEs that are read where the parser gives no position, as in `TABLE name`. */
  readonly unplacedCtes: ReadonlySet<string>;
  /** The name or number of each parameter, by where it begins in the query. */
  readonly parameters: ReadonlyMap<number, string>;
  /** The optimiser may replace part of the query by the time, or by a random value, so a second plan could differ. */
  readonly isUnstable: boolean;
  /** The optimiser would compute a large value, beyond any memory limit and interrupt, and export it as text. */
  readonly makesLargeConstant: boolean;
  /** Without it, any column of any table may be meant. */
  readonly named?: NamedColumns;
}

const LARGE_CONSTANT = 100_000;
const QUERY_NODES = ['SELECT_NODE', 'SET_OPERATION_NODE', 'RECURSIVE_CTE_NODE'];

/**
 * Finds the tables that a query names, and refuses whatever could reach past them. This is the sandbox's first wall, and
 * stands before anything binds the query: binding a table function already opens its files.
 */
export async function inspect(engine: Engine, { sql, origin }: Query): Promise<Inspection> {
  const root = await parseQuery(engine, sql).catch((error: unknown) => {
    if (error instanceof EngineError && error.message.startsWith('Only SELECT')) {
      throw new NunatakError('UNSUPPORTED', 'This kind of statement is not supported here');
    }
    throw locatedError(error, origin);
  });
  const at = (node: Pick<TableSyntax, 'query_location'>): string => pointer(origin, node)();
  const tables: TableReference[] = [];
  const unplacedCtes = new Set<string>();
  const parameters = new Map<number, string>();
  const tableFunctions = new Set<ExpressionSyntax>();
  let [isUnstable, makesLargeConstant] = [false, false];

  const refer = (path: readonly string[], node: TableSyntax, scope: readonly CteSyntax[]): void => {
    const cte = scope.findLast(({ key }) => foldName(key) === foldName(path.at(-1) ?? ''));
    const isRecurring =
      path.length === 2 &&
      foldName(path[0] ?? '') === 'recurring' &&
      cte?.value.query_node.type === 'RECURSIVE_CTE_NODE';
    const clause = node.type === 'BASE_TABLE' ? node.at_clause : null;
    if (clause) checkAt(clause, () => at(node));
    const argument = node.type === 'TABLE_FUNCTION' ? node.function.arguments[0]?.expression : undefined;
    const byte = Number((argument ?? node).query_location);
    if (cte && (path.length === 1 || isRecurring)) {
      if (!Number.isSafeInteger(byte)) unplacedCtes.add(path.join('.'));
      if (clause)
        throw new NunatakError('INVALID_QUERY', `${cte.key} is a CTE, which has no earlier versions${at(node)}`);
      return;
    }
    tables.push({
      path,
      byte: Number.isSafeInteger(byte) ? byte : undefined,
      isArgument: argument !== undefined,
      hasAlias: Boolean(node.alias),
      at: clause?.unit.toUpperCase(),
      where: pointer(origin, node),
    });
  };

  visitSyntax(root, {
    query(node) {
      if (!QUERY_NODES.includes(node.type)) throw new NunatakError('UNSUPPORTED', 'A CTE must be a query');
    },
    table(node, scope) {
      if (node.type === 'BASE_TABLE') {
        refer(node.qualified_name.path, node, scope);
      } else if (node.type === 'JOIN') {
        checkJoin(node);
      } else if (node.type === 'SHOW_REF' && !node.query) {
        if (node.show_type !== 'SHOW') {
          throw new NunatakError(
            'UNSUPPORTED',
            'SHOW takes TABLES, SCHEMAS, CATALOGS or a table, as a statement of its own',
          );
        }
        refer(node.qualified_name.path, node, scope);
      } else if (node.type === 'TABLE_FUNCTION') {
        const name = foldName(node.function.function_name);
        tableFunctions.add(node.function);
        if (SAFE_TABLE_FUNCTIONS.has(name)) return;
        const path = TABLE_FUNCTIONS_OVER_A_TABLE.has(name) && tableArgument(node);
        if (path) return refer(path, node, scope);
        const allowed = [...SAFE_TABLE_FUNCTIONS, ...TABLE_FUNCTIONS_OVER_A_TABLE];
        if (!allowed.includes(name) && isNear(name, allowed)) {
          const message = `There is no table function ${name}.${didYouMean(name, allowed)}${at(node)}`;
          throw new NunatakError('INVALID_QUERY', message);
        }
        if (allowed.includes(name)) {
          throw new NunatakError('FORBIDDEN', `The first argument of ${name} must be a table's plain name${at(node)}`);
        }
        const advice =
          "A query can reach only the catalog's tables. To add one, start Nunatak with --table NAME=LOCATION.";
        throw new NunatakError('FORBIDDEN', `The table function ${name} is not allowed. ${advice}${at(node)}`);
      }
    },
    expression(node) {
      if (node.class === 'PARAMETER') parameters.set(Number(node.query_location), node.identifier);
      const isCall = node.class === 'FUNCTION';
      const name = foldName(
        isCall ? node.function_name : node.class === 'COLUMN_REF' ? (node.column_names.at(-1) ?? '') : '',
      );
      if (isCall && FORBIDDEN_FUNCTIONS.has(name)) {
        throw new NunatakError('FORBIDDEN', `The function ${name} is not allowed${at(node)}`);
      }
      // The seed would stay in a pooled engine, and decide the random values of other users' queries.
      if (isCall && name === 'setseed') {
        const advice = 'For a repeatable choice of rows, use hash() or USING SAMPLE with a seed.';
        throw new NunatakError('UNSUPPORTED', `setseed is not supported. ${advice}${at(node)}`);
      }
      makesLargeConstant ||=
        isCall && AMPLIFYING.has(name) && !tableFunctions.has(node) && sizeOf(node) > LARGE_CONSTANT;
      isUnstable ||= isCall
        ? READS_CLOCK.has(name) || VOLATILE.has(name)
        : READS_CLOCK.has(name) && /^(current_|local)/.test(name);
    },
  });
  if (tables.filter((table) => table.at).length > LIMITS.atClauses) {
    throw new NunatakError('LIMIT_EXCEEDED', `A query can have at most ${LIMITS.atClauses} AT clauses`);
  }
  return { tables, unplacedCtes, parameters, isUnstable, makesLargeConstant, named: namedColumns(root) };
}

/** The coordinator works out the expression, before any table is open. */
function checkAt({ expr }: AtSyntax, where: () => string): void {
  visitSyntax(expr, {
    expression(node) {
      const isLarge =
        node.class === 'FUNCTION' && AMPLIFYING.has(foldName(node.function_name)) && sizeOf(node) > LARGE_CONSTANT;
      if (node.class !== 'SUBQUERY' && !isLarge) return;
      throw new NunatakError('INVALID_QUERY', `AT takes a small constant expression, with no subquery${where()}`);
    },
  });
}

/** A rough guess at the size of a constant, from the numbers in it. NaN for what is no constant. */
function sizeOf(node: ExpressionSyntax): number {
  switch (node.class) {
    case 'CONSTANT':
      return Math.max(1, Number(node.literal.text.replaceAll('_', '')) || 1);
    case 'CAST':
      return sizeOf(node.child);
    case 'FUNCTION': {
      const sizes = node.arguments.map(({ expression }) => sizeOf(expression));
      const [first = 1, second] = sizes;
      if (second === undefined || !/^(range|generate_series)$/i.test(node.function_name)) {
        return sizes.reduce((product, size) => product * size, 1);
      }
      return Math.abs(second - first) / (sizes[2] ?? 1);
    }
    default:
      return NaN;
  }
}

/** Holds on to the position alone, since an inspection is cached and its tree is large. */
function pointer(origin: Origin, node: Pick<TableSyntax, 'query_location'>): () => string {
  const byte = Number(node.query_location);
  return () => pointAt(origin.text, origin.indexOf(byte));
}

/** Ordering joins takes time that grows faster than the square of their number, and cannot be interrupted. */
function checkJoin(root: TableSyntax): void {
  const sides = [root];
  for (const side of sides) {
    if (side.type === 'JOIN' && sides.push(side.left, side.right) >= 2 * LIMITS.joinedTables) {
      throw new NunatakError('LIMIT_EXCEEDED', `A FROM clause can join at most ${LIMITS.joinedTables} tables`);
    }
  }
}

/** Only a plain name will do. DuckDB would parse any other text, and could find a file's path in it. */
function tableArgument(node: TableSyntax & { type: 'TABLE_FUNCTION' }): string[] | undefined {
  const [first] = node.function.arguments;
  if (!first || first.name) return undefined;
  const { expression } = first;
  const text =
    expression.class === 'COLUMN_REF'
      ? expression.column_names.join('.')
      : expression.class === 'CONSTANT'
        ? expression.literal.text
        : '';
  return /^\w+(\.\w+)*$/.test(text) ? text.split('.') : undefined;
}
