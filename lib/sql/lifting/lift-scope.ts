import { column, type ColumnId, type Expression, isVolatile } from '../expression.js';
import type { Resolver } from './lift-expression.js';
import { type Defined, extend, type Plan, type Relation } from '../plan.js';
import { printExpression } from '../print-expression.js';
import { foldName } from '../quote.js';
import type { QuerySyntax } from '../parsing/syntax.js';

export interface Lifted extends Relation {
  readonly names: readonly string[];
}

/** The columns that a FROM clause offers, under the names that the exported SQL uses for them. */
export type Scope = readonly { readonly table: string; readonly name: string; readonly id: ColumnId }[];

export interface Scoped {
  readonly plan: Plan;
  readonly scope: Scope;
}

export interface LiftContext {
  readonly newColumn: () => ColumnId;
  readonly subquery: (node: QuerySyntax) => Lifted;
}

export function scopeOf(table: string, names: readonly string[], ids: readonly ColumnId[]): Scope {
  return ids.map((id, index) => ({ table: foldName(table), name: foldName(names[index] ?? ''), id }));
}

/** A name that two columns have resolves to neither. */
export function resolverFor(scope: Scope): Resolver {
  const ids = new Map<string, ColumnId | undefined>();
  for (const { table, name, id } of scope) {
    for (const key of [name, `${table}\0${name}`]) ids.set(key, ids.has(key) && ids.get(key) !== id ? undefined : id);
  }
  return (names) => {
    for (const parts of names.length > 1 ? [2, 1] : [1]) {
      const id = ids.get(foldName(names.slice(0, parts).join('\0')));
      if (id) return { expression: column(id), parts };
    }
    return undefined;
  };
}

/** Gives columns to expressions, so that an operator's keys are plain columns that an exchange can hash. */
export class KeyColumns {
  readonly defined: Defined[] = [];
  private readonly known = new Map<string, ColumnId>();

  constructor(private readonly newColumn: () => ColumnId) {}

  of(expression: Expression): ColumnId {
    if (expression.kind === 'column') return expression.id;
    const existing = isVolatile(expression) ? undefined : this.find(expression);
    if (existing) return existing;
    const id = this.newColumn();
    this.known.set(printExpression(expression), id);
    this.defined.push({ id, expression });
    return id;
  }

  find(expression: Expression): ColumnId | undefined {
    return this.known.size > 0 ? this.known.get(printExpression(expression)) : undefined;
  }

  addTo(plan: Plan): Plan {
    return extend(plan, this.defined);
  }
}
