import { LRUCache } from 'lru-cache';
import { present, sum } from '../../../lib/basics/collections.js';
import { digestOfJson } from '../../../lib/basics/digest.js';
import { NunatakError } from '../../../lib/errors.js';
import { LIMITS } from '../../../lib/limits.js';
import { pruneColumns } from '../../../lib/planner/prune-columns.js';
import { countFromMetadata } from '../../../lib/planner/rules/count-from-metadata.js';
import { scanConditions } from '../../../lib/planner/scan-conditions.js';
import type { TableUsage } from '../../../lib/protocol/usage.js';
import type { PlanTypes } from '../../../lib/sql/column-type.js';
import { type EnginePool, NO_FILES } from '../../../lib/sql/engine-pool.js';
import type { Engine } from '../../../lib/sql/engine.js';
import { inspect, type Inspection } from '../../../lib/sql/parsing/inspect.js';
import { areUnnamed } from '../../../lib/sql/parsing/named-columns.js';
import {
  fallbackReason,
  optimize,
  type Optimized,
  type ResultColumn,
  type Session,
} from '../../../lib/sql/lifting/optimize.js';
import { originalNames } from '../../../lib/sql/parsing/original-names.js';
import { findOpenPivot, type OpenPivot } from '../../../lib/sql/parsing/pivot.js';
import { nodesOf, type Plan, type Relation, type Scan } from '../../../lib/sql/plan.js';
import { foldName } from '../../../lib/sql/quote.js';
import { StandIns, type TableShape } from '../../../lib/sql/lifting/stand-in.js';
import { type Query, readStatement, type Statement } from '../../../lib/sql/parsing/statement.js';
import { type TextCast, textCastsOver } from '../../../lib/sql/parsing/text-casts.js';
import { namesCollation } from '../../../lib/sql/parsing/tokens.js';
import { TypeProbe } from '../../../lib/sql/lifting/type-probe.js';
import { tryTimeZone, userError, withNearestColumn } from '../../../lib/sql/errors/user-errors.js';
import { depthOf, whyNotExchanged, whyNotPrinted } from '../../../lib/sql/lifting/why-whole.js';
import type { CatalogSet } from '../../../lib/tables/catalogs/catalog-set.js';
import { isPassing } from '../../../lib/tables/lookup-table.js';
import type { ScanContext, ScanRequest, Snapshot } from '../../../lib/tables/table.js';
import { toTablePredicate } from '../../../lib/tables/to-predicate.js';
import type { TypedRelation } from '../../../lib/views/use-views.js';
import { type BindingTools, bindTables, type BoundTables } from './bind-tables.js';
import { type Account, CACHED_STATEMENTS, PlanCache } from './plan-cache.js';
import { tableUsage, withSkipping } from './table-usage.js';

/** A query that is bound to snapshots of its tables, and optimised. */
export type Prepared = BoundTables &
  Planned & {
    /** For EXPLAIN: what was done to it, or why not. */
    readonly notes?: readonly string[];
  };

export type Described = Pick<Prepared, 'columns' | 'viewsRead'>;

interface Planned {
  readonly columns: readonly ResultColumn[];
  /** The user's own SQL cannot run in the plan's place: files are pruned for a time that the plan holds, or counted in it. */
  readonly needsItsPlan: boolean;
  /** Absent when the query can only run whole, and `fallback` then says why. */
  readonly relation?: Relation;
  readonly fallback?: string;
  /** Without a relation, one scan of all of each table. */
  readonly scans: readonly { readonly scan: Scan; readonly request: ScanRequest }[];
  readonly usage: readonly TableUsage[];
  /** The tables as the query was bound to them. */
  readonly shapes: readonly TableShape[];
  readonly account: Account;
}

const CACHED_TEXT_BYTES = 16 * 1024 * 1024;
const PLAN_NODE_BYTES = 1000;
const PLAIN_ROWS = 1_000_000;
const LARGE_CONSTANT = 'it makes a constant that is too large for a plan';

/** Takes SQL as far as it can go without the cluster, and remembers the outcome while the tables stay the same. */
export class Preparer {
  private readonly statements = textCache<Statement>();
  private readonly inspections = textCache<Inspection>();
  private readonly plans = new PlanCache<Planned>();
  private readonly plainPlans = new LRUCache<string, Omit<TypedRelation, 'tableKeys'> | string>({
    maxSize: CACHED_TEXT_BYTES,
  });
  private readonly planTypes = new WeakMap<Plan, PlanTypes | string>();
  private readonly tools;

  /** `engines` can open no file outside `scratch`, which is the sandbox's second wall. */
  constructor(
    private readonly engines: EnginePool,
    scratch: string,
    private readonly inform: BindingTools['inform'] = (table) => Promise.resolve(table),
  ) {
    this.tools = { standIns: new StandIns(scratch), types: new TypeProbe() };
  }

  statement(sql: string): Statement {
    const statement = this.statements.get(sql) ?? readStatement(sql);
    this.statements.set(sql, statement);
    return statement;
  }

  openPivot(query: Query, signal: AbortSignal): Promise<OpenPivot | undefined> {
    return this.use(signal, (engine) => findOpenPivot(engine, query));
  }

  /** Fails unless DuckDB knows the zone. */
  checkTimeZone(timeZone: string, signal: AbortSignal): Promise<void> {
    return this.use(signal, (engine) => tryTimeZone(engine, timeZone));
  }

  async prepare(query: Query, session: Session, catalogs: CatalogSet, signal: AbortSignal): Promise<Prepared> {
    // Every query resolves its names anew, and a cached plan holds no snapshot. So it outlives neither a table nor its keys.
    return this.prepareBound(await this.bind(query, session, catalogs, signal), signal, query);
  }

  /** `original` is the query as its user wrote it. */
  async prepareBound(bound: BoundTables, signal: AbortSignal, original = bound.query): Promise<Prepared> {
    const versions = bound.tables.map((table) => (isPassing(table) ? table.name : table.version));
    const counts = shapesOf(bound).flatMap(({ columns }) => columns.map(({ distinct }) => distinct));
    const key = digestOfJson([original.sql, bound.query.sql, bound.session, bound.views, versions]);
    const known = this.plans.get(key, counts);
    const plan = known ?? (await this.useIn(bound.session, signal, (engine) => this.plan(engine, bound, original)));
    if (!known && !bound.inspection.isUnstable) this.plans.set(key, counts, plan, sizeOf(original, plan));
    return { ...bound, ...plan };
  }

  /** So that the next plans are made from the latest statistics. */
  forgetPlans(): void {
    this.plans.clear();
  }

  /** A plan that follows from the query's text and its tables' columns alone, or why there is none. */
  async plain(bound: BoundTables, signal: AbortSignal): Promise<TypedRelation | string> {
    const { query, session, tables, inspection } = bound;
    if (inspection.makesLargeConstant) return LARGE_CONSTANT;
    if (namesCollation(query.sql)) return 'it names a collation';
    if (/in_search_path|current_schemas/i.test(query.sql)) return 'it asks for the search path';
    const shapes = shapesOf(bound).map(({ name, columns }) => ({
      ...{ name, rows: PLAIN_ROWS },
      columns: columns.map((it) => ({ ...it, distinct: undefined })),
    }));
    const make = async (engine: Engine): Promise<Omit<TypedRelation, 'tableKeys'> | string> => {
      const { relation } = await optimize(engine, this.tools, query, shapes, session, { isPlain: true });
      if ('fallback' in relation) return relation.fallback;
      const pruned = pruneColumns(relation);
      const types = await this.probeTypes(engine, pruned.plan, tables);
      return typeof types === 'string' ? types : { ...pruned, types };
    };
    const key = digestOfJson([query.sql, session, shapes]);
    const plain = this.plainPlans.get(key) ?? (await this.useIn(session, signal, make));
    const relation = typeof plain === 'string' ? undefined : plain;
    if (!inspection.isUnstable) this.plainPlans.set(key, plain, { size: sizeOf(query, { relation, shapes }) });
    return typeof plain === 'string' ? plain : { ...plain, tableKeys: tables.map(({ version }) => version) };
  }

  /** A query's columns, for much less than its plan costs. */
  async describe(query: Query, session: Session, catalogs: CatalogSet, signal: AbortSignal): Promise<Described> {
    const bound = await this.bind(query, session, catalogs, signal);
    return { columns: await this.columnsOf(bound, signal, query), viewsRead: bound.viewsRead };
  }

  async columnsOf(bound: BoundTables, signal: AbortSignal, original: Query): Promise<readonly ResultColumn[]> {
    const only = 'only its columns are wanted';
    return (await this.useIn(bound.session, signal, (engine) => this.optimize(engine, bound, original, only))).columns;
  }

  casts({ query, shapes, session }: Prepared, signal: AbortSignal): Promise<TextCast[]> {
    return this.useIn(session, signal, (engine) => textCastsOver(engine, query, shapes, session));
  }

  /** The types that cutting the plan into stages needs, or why it cannot be cut. One task does without them. */
  async typesOf(
    { relation, tables }: Pick<Prepared, 'relation' | 'tables'>,
    signal: AbortSignal,
  ): Promise<PlanTypes | string> {
    const { plan } = present(relation, 'a plan');
    const known = this.planTypes.get(plan);
    if (known) return known;
    const types = await this.use(signal, (engine) => this.probeTypes(engine, plan, tables));
    const outcome = typeof types === 'string' ? types : (whyNotExchanged(plan, types) ?? types);
    this.planTypes.set(plan, outcome);
    return outcome;
  }

  /** The columns of a result that the coordinator makes itself. */
  resultColumns(given: readonly { name: string; type: string }[], signal: AbortSignal): Promise<ResultColumn[]> {
    return this.use(signal, async (engine) => {
      const columns: ResultColumn[] = [];
      for (const { name, type } of given) columns.push({ name, type: await this.tools.types.named(engine, type) });
      return columns;
    });
  }

  bind(query: Query, session: Session, catalogs: CatalogSet, signal: AbortSignal): Promise<BoundTables> {
    return bindTables(query, session, {
      catalogs,
      signal,
      inform: this.inform,
      inspect: (each) => this.inspect(each, signal),
      useEngine: (work) => this.useIn(session, signal, work),
    });
  }

  private async inspect(query: Query, signal: AbortSignal): Promise<Inspection> {
    const text = `${query.origin.text}\0${query.sql}`;
    const inspection = this.inspections.get(text) ?? (await this.use(signal, (engine) => inspect(engine, query)));
    this.inspections.set(text, inspection);
    return inspection;
  }

  private async useIn<T>({ timeZone }: Session, signal: AbortSignal, work: (engine: Engine) => Promise<T>): Promise<T> {
    if (timeZone !== 'UTC') await this.checkTimeZone(timeZone, signal);
    return this.lender(signal, timeZone)(work);
  }

  private async optimize(
    engine: Engine,
    bound: BoundTables,
    original: Query,
    whyWhole?: string,
  ): Promise<Optimized & Pick<Planned, 'shapes'>> {
    const { query, session, tables, inspection } = bound;
    const shapes = shapesOf(bound);
    let optimized: Optimized;
    try {
      optimized = await optimize(engine, this.tools, query, shapes, session, { fallback: whyWhole });
    } catch (error) {
      if (engine.broken || !shapes.some(({ columns }) => columns.some(({ isHidden }) => isHidden)))
        throw withNearestColumn(error, (alias) => columnNames(tables, alias));
      // A message suggests columns from among those that the query sees.
      return this.optimize(engine, { ...bound, inspection: { ...inspection, named: undefined } }, original, whyWhole);
    }
    const names = await originalNames(
      engine,
      optimized.columns.map(({ name }) => name),
      query,
      original,
    );
    const columns = optimized.columns.map((column, index) => ({ ...column, name: names[index] ?? column.name }));
    const deep = optimized.columns.findIndex(({ type }) => depthOf(type.storage) > LIMITS.typeDepth);
    if (deep >= 0) {
      const message = `Column ${deep + 1} of the result nests more than ${LIMITS.typeDepth} lists or structs. Cast it to JSON.`;
      throw new NunatakError('LIMIT_EXCEEDED', message);
    }
    return { ...optimized, columns, shapes };
  }

  private async plan(engine: Engine, bound: BoundTables, original: Query): Promise<Planned> {
    const { query, session, tables } = bound;
    const { makesLargeConstant, isUnstable } = bound.inspection;
    const whyWhole = makesLargeConstant ? LARGE_CONSTANT : undefined;
    const began = performance.now();
    const { columns, shapes, ...optimized } = await this.optimize(engine, bound, original, whyWhole);
    let relation = 'plan' in optimized.relation ? pruneColumns(optimized.relation) : undefined;
    let fallback = 'fallback' in optimized.relation ? optimized.relation.fallback : undefined;
    const usage = await tableUsage(bound, relation?.plan, { engine, standIns: this.tools.standIns, shapes });
    // A table has no collations, so only a query that names one pays for this.
    if (relation && namesCollation(query.sql)) {
      const types = await this.probeTypes(engine, relation.plan, tables);
      fallback = typeof types === 'string' ? types : whyNotPrinted(relation.plan, types);
      if (fallback) relation = undefined;
    }
    const counted = relation && { ...relation, plan: countFromMetadata(relation.plan, tables) };
    const needsItsPlan = isUnstable || counted?.plan !== relation?.plan;
    const requests = counted
      ? scanConditions(counted.plan)
      : shapes.map((shape, index) => ({ scan: scanOfAll(shape, index), conditions: [] }));
    const scans = requests.map(({ scan, conditions }) => {
      const types = present(tables[scan.table], 'a table').columns;
      const predicate = toTablePredicate(conditions, scan.columns, types, session.timeZone);
      return { scan, request: { columns: scan.columns, conditions, predicate } };
    });
    return {
      columns,
      relation: counted,
      fallback,
      scans,
      needsItsPlan,
      shapes,
      account: { planningMs: performance.now() - began, runningMs: 0 },
      usage: counted ? withSkipping(usage, tables, scans) : usage,
    };
  }

  private probeTypes(engine: Engine, plan: Plan, tables: readonly Snapshot[]): Promise<PlanTypes | string> {
    const names = tables.map(({ columns }) => columns.map(({ type }) => type));
    return this.tools.types.ofPlan(engine, plan, names).catch(fallbackReason);
  }

  /** As `use`, for a table's scan. */
  lender(signal: AbortSignal, timeZone = 'UTC'): ScanContext['useEngine'] {
    return (work) => this.use(signal, (engine) => engine.configure({ TimeZone: timeZone }).then(() => work(engine)));
  }

  /** Lends an engine that can open no table. */
  use<T>(signal: AbortSignal, work: (engine: Engine) => Promise<T>): Promise<T> {
    return this.engines.use(NO_FILES, signal, work).catch((error: unknown) => {
      throw userError(error);
    });
  }
}

function shapesOf({ tables, views, inspection }: BoundTables): TableShape[] {
  return tables.map(({ rows, columns }, index) => {
    const view = present(views[index], 'a view');
    const unnamed = areUnnamed(
      inspection.named,
      view.name,
      columns.map(({ name }) => name),
    );
    const shown = columns.map(({ name, type, distinct }, at) =>
      unnamed[at] ? { name, type, isHidden: true } : { name, type, distinct },
    );
    return { name: view, rows, columns: shown };
  });
}

function textCache<T extends object>(): LRUCache<string, T> {
  return new LRUCache({
    max: CACHED_STATEMENTS,
    maxSize: CACHED_TEXT_BYTES,
    sizeCalculation: (_, text) => 500 + 4 * text.length,
  });
}

/** Those of the table with this name or, for an alias, of all the tables. */
function columnNames(tables: readonly Snapshot[], alias: string): string[] {
  const named = tables.filter(({ name }) => foldName(name.name) === foldName(alias));
  return (named.length > 0 ? named : tables).flatMap(({ columns }) => columns.map(({ name }) => name));
}

function scanOfAll({ columns }: TableShape, table: number): Scan {
  const all = columns.flatMap(({ isHidden }, position) => (isHidden ? [] : [{ id: `c${position}`, position }]));
  return { kind: 'scan', id: table, table, columns: all, share: { kind: 'whole' } };
}

function sizeOf({ sql }: Query, { relation, shapes }: Pick<Planned, 'relation' | 'shapes'>): number {
  const nodes = relation ? nodesOf(relation.plan).length : 0;
  return 1000 + 20 * sql.length + PLAN_NODE_BYTES * nodes + 200 * sum(shapes, ({ columns }) => columns.length);
}
