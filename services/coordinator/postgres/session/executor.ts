import { present, sum } from '../../../../lib/basics/collections.js';
import { isSliceOver, nextSlice } from '../../../../lib/basics/time-slices.js';
import { PgError } from '../errors.js';
import { PG_LIMITS } from '../limits.js';
import type { Argument } from '../values/arguments.js';
import { type Column, encoderOf } from '../values/column-types.js';
import type { Replies } from '../wire/replies.js';
import { isBinary } from '../wire/requests.js';
import type { Command } from './commands.js';
import { commitOf, type HeldWrite, notAlone, tagOf } from './held-writes.js';
import { Named } from './named.js';
import { Rows } from './rows.js';
import type { Session } from './session.js';
import { ALL_NAMES, show } from './settings.js';
import type { Statement } from './statement.js';

/** A statement with its parameters, and how far it has been read. A cursor is one too. */
export interface Portal {
  readonly statement: Statement;
  readonly given: readonly Argument[];
  readonly formats: readonly boolean[];
  readonly bytes: number;
  /** It outlives its transaction, if that commits. */
  readonly isHeld?: boolean;
  hasOutlived?: boolean;
  rows?: Rows;
  /** Of a FETCH: the rows that it has yet to take from its cursor. */
  allowance?: number;
  hasRun?: boolean;
}

/** Carries out a connection's statements, and keeps the rules of transactions. */
export class Executor {
  readonly statements = new Named<Statement>('prepared statement', PG_LIMITS.statements, {
    missing: 'noStatement',
    taken: 'duplicateStatement',
  });
  readonly portals = new Named<Portal>('cursor', PG_LIMITS.portals, { missing: 'noCursor', taken: 'duplicateCursor' });
  private writes: HeldWrite[] = [];
  private writeBytes = 0;
  /** A Flush has made a write commit before its transaction ended. */
  private hasCommitted = false;

  constructor(
    private readonly session: Session,
    private readonly replies: Replies,
  ) {}

  /** While it holds writes, the replies that follow them must wait too. */
  get isHolding(): boolean {
    return this.writes.length > 0;
  }

  /** Refuses what a transaction that has failed does not take. */
  admit({ kind }: Command): void {
    if (this.session.transaction.status === 'E' && !['commit', 'rollback', 'rollbackTo', 'empty'].includes(kind))
      throw new PgError('failedTransaction', 'The transaction has failed, and takes no statement until ROLLBACK');
  }

  /** The rows of a statement that has any. A query runs now, since its columns are wanted only just before its rows are. */
  async open(portal: Portal, signal: AbortSignal): Promise<Rows | undefined> {
    const { statement, given } = portal;
    const { command } = statement;
    if (!['query', 'show', 'showAll', 'fetch'].includes(command.kind)) return undefined;
    this.admitAfterWrite(command);
    return (portal.rows ??=
      command.kind === 'query' ? await this.session.query(statement, given, signal) : this.rowsOf(command));
  }

  /** The rows that a statement gives without a job. */
  rowsOf(command: Command): Rows | undefined {
    const { values } = this.session.transaction;
    if (command.kind === 'show') return Rows.ofText([command.name], [[show(values, command.name)]]);
    if (command.kind === 'showAll')
      return Rows.ofText(
        ['name', 'setting', 'description'],
        ALL_NAMES.map((name) => [name, show(values, name), '']),
      );
    if (command.kind !== 'fetch' && command.kind !== 'move') return undefined;
    const { rows } = this.portals.get(command.name);
    if (!rows) throw new PgError('noCursor', `The cursor "${command.name}" has not been opened`);
    return rows;
  }

  async execute(portal: Portal, mostRows: number, signal: AbortSignal): Promise<void> {
    const { command } = portal.statement;
    const rows = await this.open(portal, signal);
    if (rows) return this.send(portal, rows, mostRows, signal);
    if (portal.hasRun) throw new PgError('noCursor', 'The portal has been run already');
    portal.hasRun = true;
    if (command.kind === 'empty') return this.replies.bare('emptyQuery');
    if (command.kind === 'write') return this.hold(portal, command.tag, signal);
    if ('chains' in command && command.chains) this.session.transaction.requireBlock('AND CHAIN');
    if (command.kind === 'commit') await this.commitWrites(signal);
    else this.admitAfterWrite(command);
    this.replies.complete(await this.carryOut(portal, signal));
  }

  /** Refuses to keep more for a client that neither ends its batch nor reads its cursors. */
  checkHeld(): void {
    if (this.isHolding && this.writeBytes + this.replies.bytes > PG_LIMITS.heldBytes)
      throw new PgError('limit', `A batch can hold ${PG_LIMITS.heldBytes} bytes. For many rows, use nunatak load.`);
    if (sum(this.portals.all, ({ rows }) => rows?.heldBytes ?? 0) > PG_LIMITS.catalogBytes) {
      this.portals.removeAll(({ rows }) => !rows?.heldBytes);
      throw new PgError('limit', `The open cursors on the catalog held more than ${PG_LIMITS.catalogBytes} bytes`);
    }
  }

  /** At a Flush, when the client waits for what has been asked so far. */
  async flush(signal: AbortSignal): Promise<void> {
    if (!this.isHolding) return;
    if (this.session.transaction.status !== 'I') throw notAlone();
    await this.commitWrites(signal);
    this.hasCommitted = true;
  }

  /** At a Sync, or the end of a simple query. */
  async sync(signal: AbortSignal): Promise<void> {
    await this.flush(signal);
    if (this.session.transaction.status === 'I') this.end(true);
  }

  /** After an error, which takes the place of the replies that followed the first held write. */
  fail(): void {
    if (this.isHolding) this.replies.cut();
    [this.writes, this.writeBytes] = [[], 0];
    if (this.session.transaction.status === 'I') this.end(false);
    else this.session.transaction.status = 'E';
  }

  private end(commits: boolean): void {
    this.session.transaction.end(commits);
    this.portals.removeAll(({ isHeld = false, hasOutlived = false }) => (commits ? isHeld : hasOutlived));
    for (const portal of this.portals.all) portal.hasOutlived = true;
    this.hasCommitted = false;
  }

  private admitAfterWrite(command: Command): void {
    this.admit(command);
    if (this.isHolding && command.kind !== 'write') throw notAlone();
    if (this.hasCommitted && command.kind !== 'commit') {
      const advice = 'Send a Sync after each statement that writes.';
      throw new PgError(
        'unsupported',
        `The write before this has been committed, so its transaction cannot go on. ${advice}`,
      );
    }
  }

  private async hold({ statement, given, bytes }: Portal, tag: string, signal: AbortSignal): Promise<void> {
    this.admitAfterWrite(statement.command);
    if (show(this.session.transaction.values, 'transaction_read_only') === 'on')
      throw new PgError('readOnly', `Cannot run ${tag} in a read-only transaction`);
    if (!this.isHolding) await this.replies.flush(signal);
    this.writeBytes += bytes + statement.bytes + this.replies.bytes;
    this.writes.push({ statement, given, tag, repliesBefore: this.replies.cut() });
    this.checkHeld();
  }

  private async commitWrites(signal: AbortSignal): Promise<void> {
    const { writes, replies, session } = this;
    if (writes.length === 0) return;
    const { sql, params, counts } = commitOf(writes);
    const finished = await session.run(sql, params, signal);
    // The write has happened, whatever becomes of its report.
    const report = await session.report(finished, signal).catch(() => []);
    const after = replies.cut();
    [this.writes, this.writeBytes] = [[], 0];
    for (const line of report) replies.notice(line);
    for (const [at, { tag, repliesBefore }] of writes.entries()) {
      replies.raw(repliesBefore);
      replies.complete(tagOf(tag, counts?.[at] ?? finished.job.rowsAffected));
    }
    replies.raw(after);
  }

  private async send(portal: Portal, rows: Rows, mostRows: number, signal: AbortSignal): Promise<void> {
    const { command, told } = portal.statement;
    if (told && !haveSameTypes(told, rows.columns))
      throw new PgError('unsupported', 'cached plan must not change result type', 'RevalidateCachedQuery');
    const left = Math.min(rows.left, (portal.allowance ??= command.kind === 'fetch' ? command.count : Infinity));
    const count = Math.min(left, mostRows > 0 ? mostRows : Infinity);
    const encoders = rows.columns.map((column, at) => encoderOf(column, isBinary(portal.formats, at)));
    await this.take(rows, count, signal, (row) =>
      this.replies.row(encoders.map((encode, at) => encode(row[at] ?? null))),
    );
    portal.allowance -= count;
    if (count < left) this.replies.bare('suspended');
    else
      this.replies.complete(
        command.kind === 'query' ? `SELECT ${count}` : command.kind === 'fetch' ? `FETCH ${count}` : 'SHOW',
      );
  }

  private async take(
    rows: Rows,
    count: number,
    signal: AbortSignal,
    use?: (row: NonNullable<ReturnType<Rows['next']>>) => void,
  ): Promise<void> {
    for (let taken = 0; taken < count; taken++) {
      const row = rows.next() ?? present(await rows.load(signal).then(() => rows.next()), 'a row');
      use?.(row);
      if (!this.replies.isFull) continue;
      await this.replies.flush(signal);
      // A socket that takes all at once would otherwise leave no turn for other connections, nor for a cancel.
      if (isSliceOver()) await nextSlice(signal);
    }
  }

  /** Returns the statement's tag. */
  private async carryOut(portal: Portal, signal: AbortSignal): Promise<string> {
    const { statement, given } = portal;
    const { command } = statement;
    const { session, replies } = this;
    const { transaction } = session;
    switch (command.kind) {
      case 'begin':
        if (transaction.status !== 'I') replies.notice('A transaction has begun already', 'inTransaction');
        for (const mode of command.modes) await session.set(mode, true, signal);
        transaction.status = 'T';
        return command.tag;
      case 'commit':
      case 'rollback': {
        const commits = command.kind === 'commit' && transaction.status !== 'E';
        const access = transaction.values.transaction_read_only;
        if (transaction.status === 'I') replies.notice('No transaction has begun', 'noTransaction');
        this.end(commits);
        if (command.chains) transaction.status = 'T';
        if (command.chains) transaction.set('transaction_read_only', access, true);
        return commits ? 'COMMIT' : 'ROLLBACK';
      }
      case 'savepoint':
        transaction.save(command.name);
        return 'SAVEPOINT';
      case 'release':
        transaction.release(command.name);
        return 'RELEASE';
      case 'rollbackTo':
        transaction.rollBackTo(command.name);
        return 'ROLLBACK';
      case 'set':
        for (const change of command.changes) await session.set(change, command.isLocal, signal);
        return command.tag;
      case 'resetAll':
        transaction.reset(session.initial);
        return 'RESET';
      case 'discardAll':
        if (transaction.status !== 'I') throw new PgError('inTransaction', 'DISCARD ALL cannot run in a transaction');
        transaction.reset(session.initial);
        this.statements.removeAll();
        this.portals.removeAll();
        return 'DISCARD ALL';
      case 'deallocate':
      case 'close': {
        const [named, tag] =
          command.kind === 'close' ? [this.portals, 'CLOSE CURSOR'] : [this.statements, 'DEALLOCATE'];
        if (command.name === undefined) named.removeAll();
        else if (named.get(command.name)) named.remove(command.name);
        return command.name === undefined ? `${tag} ALL` : tag;
      }
      case 'declare':
        if (!command.isHeld) transaction.requireBlock('DECLARE without WITH HOLD');
        this.portals.add(command.name, {
          ...portal,
          isHeld: command.isHeld,
          rows: await session.query(statement, given, signal),
        });
        return 'DECLARE CURSOR';
      case 'move': {
        const rows = present(this.rowsOf(command), 'a cursor');
        const count = Math.min(command.count, rows.left);
        await this.take(rows, count, signal);
        return `MOVE ${count}`;
      }
      case 'use': {
        const { sql, params } = statement.toRequest(given);
        await session.run(sql, params, signal);
        return command.tag;
      }
      case 'nothing':
        return command.tag;
      default:
        throw new Error(`A ${command.kind} is not carried out here`);
    }
  }
}

function haveSameTypes(told: readonly Column[], columns: readonly Column[]): boolean {
  return told.length === columns.length && told.every(({ type }, at) => type === columns[at]?.type);
}
