import type { Principal } from '../../../../lib/access/principal.js';
import { hasErrorCode, messageOf } from '../../../../lib/errors.js';
import type { QueryRequest } from '../../../../lib/protocol/job.js';
import { parseSettings } from '../../../../lib/protocol/settings.js';
import type { Parameter } from '../../../../lib/sql/parameters.js';
import { literalOf } from '../../../../lib/sql/parsing/text-casts.js';
import { DEFAULT_SCHEMA } from '../../../../lib/tables/catalogs/names.js';
import { mayAskCatalog } from '../catalog/translate.js';
import { FatalError, PgError } from '../errors.js';
import { type Argument, sampleOf } from '../values/arguments.js';
import { type Column, columnOf } from '../values/column-types.js';
import type { PgType } from '../values/types.js';
import { type Backend, type Finished, rowsOf, runJob } from './backend.js';
import type { Change } from './commands.js';
import type { Probe } from './parameter-types.js';
import type { Rows } from './rows.js';
import { jobSettings, keyOf, readValue, splitPath, type Values } from './settings.js';
import type { Statement } from './statement.js';
import { Transaction } from './transaction.js';

/** A user on a connection, with their settings. It runs their queries, as jobs or against `pg_catalog`. */
export class Session {
  readonly transaction: Transaction;
  /** What RESET goes back to. */
  initial: Values;
  /** How often the client has been told that the server is ready. */
  round = 0;

  constructor(
    private readonly backend: Backend,
    private principal: Principal,
    private readonly processId: number,
  ) {
    this.initial = { session_authorization: principal.user };
    this.transaction = new Transaction(this.initial);
  }

  async start(settings: ReadonlyMap<string, string>, signal: AbortSignal): Promise<void> {
    for (const [name, text] of settings) await this.setText(name, text, false, signal);
    this.transaction.end(true);
    this.initial = this.transaction.values;
  }

  async set([name, given]: Change, isLocal: boolean, signal: AbortSignal): Promise<void> {
    const key = keyOf(name);
    let value = given ? readValue(name, given) : this.initial[key];
    if (given && value !== undefined) value = await this.checked(key, value, signal);
    this.transaction.set(key, value, isLocal);
  }

  async run(sql: string, params: readonly Parameter[], signal: AbortSignal): Promise<Finished> {
    const request = {
      sql,
      params: params.length > 0 ? params : undefined,
      settings: jobSettings(this.transaction.values),
    };
    const finished = await runJob(this.backend, await this.caller(), request as QueryRequest, signal);
    for (const [key, value] of Object.entries(finished.job.settingsChanged ?? {}))
      this.transaction.set(key, value ?? undefined, false);
    return finished;
  }

  async query(statement: Statement, given: readonly Argument[], signal: AbortSignal): Promise<Rows> {
    const answer = await this.askCatalog(statement, given, false, signal);
    if (answer) return answer;
    const { sql, params } = statement.toRequest(given);
    return rowsOf(this.backend.results, (await this.run(sql, params, signal)).result);
  }

  /** A query's columns, without running it. */
  async describe(statement: Statement, types: readonly PgType[], signal: AbortSignal): Promise<readonly Column[]> {
    const given = types.map(sampleOf);
    const answer = await this.askCatalog(statement, given, true, signal);
    if (answer) return answer.columns;
    const { sql, params } = statement.toRequest(given);
    if (/^EXPLAIN\b(?!\s+(ESTIMATE|CASTS)\b)/i.test(sql)) return [columnOf('plan', 'VARCHAR')];
    // These read no rows, and DESCRIBE does not take them.
    if (/^(SHOW|EXPLAIN|DESC(RIBE)?)\b/i.test(sql)) return (await this.query(statement, given, signal)).columns;
    const rows = await this.allRows(await this.run(`DESCRIBE ${sql}`, params, signal), signal);
    return rows.map(([name, type]) => columnOf(String(name), String(type)));
  }

  probe(statement: Statement, signal: AbortSignal): Probe {
    const casts: Probe['casts'] = async (sql, parameters) => {
      if (mayAskCatalog(statement.text.sql)) {
        const found = await this.backend.catalogQueries.casts(sql, parameters, await this.asker(signal));
        if (found) return found;
      }
      const query = sql.replace(/^(EXPLAIN(\s+(ANALY[SZ]E|ESTIMATE|CASTS))?|CACHE|CANCEL\s+QUERY)\b/i, (words) =>
        /^CANCEL/i.test(words) ? 'SELECT' : '',
      );
      return this.allRows(await this.run(`EXPLAIN CASTS ${query}`, parameters, signal), signal);
    };
    return { casts, round: this.round };
  }

  /** A row of a report as a line of text. */
  async report(finished: Finished, signal: AbortSignal): Promise<string[]> {
    const { columns } = finished.result;
    const cell = (value: unknown, at: number): string[] =>
      value === null ? [] : [`${columns[at]?.name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`];
    return (await this.allRows(finished, signal)).map((row) => row.flatMap(cell).join(', '));
  }

  private allRows({ result }: Finished, signal: AbortSignal): Promise<unknown[][]> {
    return this.backend.results.allRows(result, signal);
  }

  private setText(name: string, text: string, isLocal: boolean, signal: AbortSignal): Promise<void> {
    return this.set([name, name === 'search_path' ? splitPath(text) : [text]], isLocal, signal);
  }

  private async askCatalog(
    { text }: Statement,
    given: readonly Argument[],
    isDescribing: boolean,
    signal: AbortSignal,
  ): Promise<Rows | undefined> {
    if (!mayAskCatalog(text.sql)) return undefined;
    const sql = text.render(given, literalOf);
    const answer = await this.backend.catalogQueries.answer(sql, await this.asker(signal), isDescribing);
    for (const { name, value, isLocal } of answer?.changes ?? []) await this.setText(name, value, isLocal, signal);
    return answer?.rows;
  }

  private async asker(signal: AbortSignal): Promise<Parameters<Backend['catalogQueries']['answer']>[1]> {
    const [principal, { values }] = [await this.caller(), this.transaction];
    const { catalogsFor } = this.backend;
    return {
      principal,
      values,
      settings: parseSettings(jobSettings(values)),
      processId: this.processId,
      catalogsFor,
      signal,
    };
  }

  /** A token may be revoked, or expire, while its connection lasts. */
  private async caller(): Promise<Principal> {
    this.principal = await this.backend.authenticator.recheck(this.principal).catch((error: unknown) => {
      throw hasErrorCode(error, 'UNAUTHENTICATED') ? new FatalError('unauthorized', messageOf(error)) : error;
    });
    return this.principal;
  }

  /** The value in its own spelling, if there is such a thing. */
  private async checked(key: string, value: string, signal: AbortSignal): Promise<string | undefined> {
    if (key === 'time_zone') await this.backend.catalogQueries.checkTimeZone(value, signal);
    if (key === 'pool' || key === 'reservation') {
      const request = { sql: `SET ${key} = ${literalOf(value)}` };
      await runJob(this.backend, await this.caller(), request, signal);
    }
    if (key !== 'catalog' && key !== 'schema') return value;
    const catalogs = this.backend.catalogsFor(await this.caller(), signal);
    if (key === 'catalog') return catalogs.requireCatalog(value);
    const catalog = catalogs.requireCatalog(parseSettings(jobSettings(this.transaction.values)).catalog);
    const schema = await catalogs.findUsableSchema(catalog, value);
    if (schema !== undefined) return schema;
    if (value === 'public' || value === DEFAULT_SCHEMA) return undefined;
    throw new PgError('noSchema', (await catalogs.missingSchema(catalog, value)).message);
  }
}
