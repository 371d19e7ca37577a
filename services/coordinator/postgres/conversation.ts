import { sum } from '../../../lib/basics/collections.js';
import { isSliceOver, nextSlice } from '../../../lib/basics/time-slices.js';
import { checkSqlSize } from '../../../lib/sql/parsing/statement.js';
import { statementsOf } from '../../../lib/sql/parsing/tokens.js';
import { FatalError, PgError, toPgError } from './errors.js';
import { Executor, type Portal } from './session/executor.js';
import type { Session } from './session/session.js';
import { reported } from './session/settings.js';
import { Statement } from './session/statement.js';
import type { Replies } from './wire/replies.js';
import { type Request, textOf } from './wire/requests.js';

/** Answers the messages of a client that has signed in, by the simple protocol and by the extended one. */
export class Conversation {
  private readonly executor: Executor;
  private readonly told = new Map<string, string>();
  /** After an error in the extended protocol, messages are passed over until the next Sync. */
  private isSkipping = false;
  /** A batch may parse its one statement anew for each row, and its parameters' types are then found only once. */
  private lastParsed: { readonly key: string; readonly statement: Statement } | undefined;
  /** Whether the last message was answered with "ready". */
  isAtRest = true;

  constructor(
    private readonly session: Session,
    private readonly replies: Replies,
    private readonly onFault: (error: unknown) => void,
  ) {
    this.executor = new Executor(session, replies);
  }

  /** Whether what has gathered in `replies` may be sent. */
  get maySend(): boolean {
    return !this.executor.isHolding;
  }

  get isIdle(): boolean {
    return this.isAtRest && this.session.transaction.status === 'I';
  }

  ready(): void {
    for (const [name, value] of reported(this.session.transaction.values)) {
      if (this.told.get(name) !== value) this.replies.setting(name, value);
      this.told.set(name, value);
    }
    this.replies.ready(this.session.transaction.status);
    this.session.round++;
    [this.isSkipping, this.isAtRest, this.lastParsed] = [false, true, undefined];
  }

  /** Throws only what ends the connection. */
  async answer(request: Request, signal: AbortSignal): Promise<void> {
    if (this.isSkipping && request.kind !== 'sync') return;
    this.isAtRest = false;
    try {
      await this.dispatch(request, signal);
      this.executor.checkHeld();
    } catch (cause) {
      const error = toPgError(signal.aborted && (cause as Error).name === 'AbortError' ? signal.reason : cause);
      this.executor.fail();
      if (error instanceof FatalError) throw error;
      if (error.state === 'internal') this.onFault(cause);
      this.replies.error(error);
      this.isSkipping = true;
    }
    if (['query', 'sync', 'call'].includes(request.kind)) this.ready();
  }

  private async dispatch(request: Request, signal: AbortSignal): Promise<void> {
    const { executor, replies } = this;
    switch (request.kind) {
      case 'query':
        return this.simple(textOf(request.sql), signal);
      case 'parse':
        return this.parse(request);
      case 'bind':
        return this.bind(request, signal);
      case 'describe':
        return request.target === 'portal'
          ? this.describePortal(executor.portals.get(request.name), true, signal)
          : this.describeStatement(executor.statements.get(request.name), signal);
      case 'execute':
        return executor.execute(executor.portals.get(request.portal), request.mostRows, signal);
      case 'close':
        (request.target === 'portal' ? executor.portals : executor.statements).remove(request.name);
        return replies.bare('closed');
      case 'flush':
        return executor.flush(signal);
      case 'sync':
        return executor.sync(signal);
      case 'call':
        throw new PgError('unsupported', 'Function calls, as for large objects, are not supported');
      default:
    }
  }

  private async simple(sql: string, signal: AbortSignal): Promise<void> {
    checkSqlSize(sql);
    let isEmpty = true;
    for (const tokens of statementsOf(sql)) {
      const statement = new Statement(sql, tokens);
      if (statement.parameters.count > 0) throw new PgError('noParameter', 'A simple query cannot have parameters');
      const portal = { statement, given: [], formats: [], bytes: 0 };
      await this.describePortal(portal, false, signal);
      await this.executor.execute(portal, 0, signal);
      if (this.maySend && this.replies.isFull) await this.replies.flush(signal);
      if (isSliceOver()) await nextSlice(signal);
      isEmpty = false;
    }
    if (isEmpty) this.replies.bare('emptyQuery');
    await this.executor.sync(signal);
  }

  private parse({ name, sql, types }: Request & { kind: 'parse' }): void {
    const text = textOf(sql);
    const key = `${types.join()} ${text}`;
    const isAgain = this.lastParsed?.key === key && this.executor.isHolding;
    const statement = isAgain && this.lastParsed ? this.lastParsed.statement : Statement.parse(text, types);
    this.executor.admit(statement.command);
    this.executor.statements.add(name, statement);
    this.lastParsed = { key, statement };
    this.replies.bare('parsed');
  }

  private async bind(request: Request & { kind: 'bind' }, signal: AbortSignal): Promise<void> {
    const { values, parameterFormats, resultFormats: formats } = request;
    const statement = this.executor.statements.get(request.statement);
    const { parameters, command } = statement;
    this.executor.admit(command);
    if (
      values.length !== parameters.count ||
      (parameterFormats.length > 1 && parameterFormats.length !== values.length)
    ) {
      const given = `${values.length} values in ${parameterFormats.length} formats`;
      throw new PgError(
        'protocolViolation',
        `The statement has ${parameters.count} parameters, and was given ${given}`,
      );
    }
    const given = await parameters.read(values, parameterFormats, this.session.probe(statement, signal));
    const bytes = statement.bytes + sum(values, (value) => value?.length ?? 0);
    this.executor.portals.add(request.portal, { statement, given, formats, bytes });
    this.replies.bare('bound');
  }

  private async describePortal(portal: Portal, saysNoData: boolean, signal: AbortSignal): Promise<void> {
    const columns = (portal.rows ?? (await this.executor.open(portal, signal)))?.columns;
    if (columns && portal.formats.length > 1 && portal.formats.length !== columns.length)
      throw new PgError(
        'protocolViolation',
        `The query has ${columns.length} columns, and was given ${portal.formats.length} formats`,
      );
    portal.statement.told = columns;
    if (columns || saysNoData) this.replies.columns(columns, portal.formats);
  }

  private async describeStatement(statement: Statement, signal: AbortSignal): Promise<void> {
    const { session, executor, replies } = this;
    const { command } = statement;
    executor.admit(command);
    const types = await statement.parameters.describe(session.probe(statement, signal));
    const isOwn = command.kind !== 'query' && command.kind !== 'move';
    statement.told =
      command.kind === 'query'
        ? await session.describe(statement, types, signal)
        : isOwn
          ? executor.rowsOf(command)?.columns
          : undefined;
    replies.parameterTypes(types.map(({ oid }) => oid));
    replies.columns(statement.told);
  }
}
