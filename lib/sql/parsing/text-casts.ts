/** What a query's texts are cast to, from which the types of its parameters follow. */
import { editQuery } from './edit-query.js';
import { type Engine, EngineError } from '../engine.js';
import type { Session } from '../lifting/optimize.js';
import type { Parameter } from '../parameters.js';
import { foldName, quoteName, quoteText } from '../quote.js';
import type { TableShape } from '../lifting/stand-in.js';
import type { Query } from './statement.js';
import { tokenize, unquote } from './tokens.js';
import { withViews } from '../views.js';

export interface TextCast {
  readonly text: string;
  /** A nested type is named without its members. */
  readonly type: string;
}

interface BoundType {
  id: string;
  type_info?: { width?: number; scale?: number; child_type?: BoundType; alias?: string };
}

/** An operator or an expression of a bound plan. */
interface Bound {
  type?: string;
  alias?: string;
  index?: number;
  children?: Bound[];
  expressions?: Bound[];
  return_type?: BoundType;
  value?: { type: BoundType; value?: unknown };
}

/** Of a query as it is bound, since the optimiser would cast a text itself, or drop the condition that it stands in. */
export async function textCasts(engine: Engine, sql: string): Promise<TextCast[]> {
  const options = 'optimize := false, skip_null := true, skip_empty := true';
  const json = await engine.text(`SELECT json_serialize_plan($1::VARCHAR, ${options})`, [sql]);
  const casts: TextCast[] = [];
  const note = (cast: Bound, input: Bound | undefined): void => {
    const text = textOf(input);
    const type = cast.type === 'OPERATOR_CAST' && cast.return_type && nameOf(cast.return_type);
    if (text !== undefined && type && type !== 'VARCHAR') casts.push({ text, type });
  };
  const plan = JSON.parse(json, (_key, node: Bound | null) => {
    if (node?.type === 'OPERATOR_CAST') note(node, node.children?.[0]);
    // The query of an INSERT casts each column of its source, under a name of this form.
    for (const cast of node?.type === 'LOGICAL_PROJECTION' ? (node.expressions ?? []) : [])
      if (/^#c\d+$/.test(cast.alias ?? '')) note(cast, sourceOf(cast.children?.[0], node?.children?.[0]));
    return node;
  }) as { error_type?: string; error_message?: string };
  if (plan.error_message !== undefined) throw new EngineError(plan.error_type ?? '', plan.error_message);
  return casts;
}

/** As `textCasts`, over tables of these shapes, and with the parameters' values in their places. */
export function textCastsOver(
  engine: Engine,
  query: Query,
  tables: readonly TableShape[],
  session: Session,
): Promise<TextCast[]> {
  // DuckDB cannot serialise a plan that reads a stand-in.
  const views = tables.map(({ name, columns }) => {
    const list = columns.map((column) => `CAST(NULL AS ${column.type}) AS ${quoteName(column.name)}`);
    return { name, sql: `SELECT ${list.join(', ')}` };
  });
  return withViews(engine, views, session, () => textCasts(engine, withValues(query, session)));
}

function withValues(query: Query, { parameters = [] }: Session): string {
  const given = Object.entries<Parameter>(parameters as Record<string, Parameter>);
  const values = new Map(given.map(([name, it]) => [Array.isArray(parameters) ? `${+name + 1}` : foldName(name), it]));
  const tokens = [...tokenize(query.sql)];
  let position = 0;
  const edits = tokens.flatMap(({ text, start, end }, at) => {
    const next = text === '$' ? tokens[at + 1] : undefined;
    const value = values.get(text === '?' ? `${++position}` : foldName(unquote(next?.text ?? '')));
    return value === undefined ? [] : [{ start, end: next?.end ?? end, text: ` ${literalOf(value)} ` }];
  });
  return editQuery(query, edits).sql;
}

export function literalOf(value: Parameter): string {
  if (typeof value === 'string') return quoteText(value);
  return typeof value === 'object' && value !== null ? `[${value.map(literalOf).join(', ')}]` : `${value}`;
}

function textOf(node: Bound | undefined): string | undefined {
  if (node?.type === 'OPERATOR_CAST' && node.return_type && nameOf(node.return_type) === 'VARCHAR')
    return node.children?.[0]?.value?.type.id === 'VARCHAR' ? textOf(node.children[0]) : undefined;
  return node?.value?.type.id === 'VARCHAR' && typeof node.value.value === 'string' ? node.value.value : undefined;
}

/** Follows a column down through projections. */
function sourceOf(node: Bound | undefined, input: Bound | undefined): Bound | undefined {
  if (node?.type !== 'BOUND_REF' || input?.type !== 'LOGICAL_PROJECTION') return undefined;
  const source = input.expressions?.[node.index ?? 0];
  return source?.type === 'BOUND_REF' ? sourceOf(source, input.children?.[0]) : source;
}

function nameOf({ id, type_info: info = {} }: BoundType): string {
  if (id === 'DECIMAL') return `DECIMAL(${info.width},${info.scale ?? 0})`;
  if ((id === 'LIST' || id === 'ARRAY') && info.child_type) return `${nameOf(info.child_type)}[]`;
  return info.alias ?? (id === 'ENUM' || id === 'STRING_LITERAL' ? 'VARCHAR' : id);
}
