import { PgError } from '../errors.js';
import { PG_LIMITS } from '../limits.js';
import type { Values } from './settings.js';

interface Moment {
  readonly values: Values;
  /** What is left after a commit, which is all but the changes of `SET LOCAL`. */
  readonly lasting: Values;
}

/**
 * A transaction here reads, at READ COMMITTED, and changes settings, so settings are all that there is to roll back. Outside
 * a block, the statements up to the next Sync are one transaction.
 */
export class Transaction {
  status: 'I' | 'T' | 'E' = 'I';
  private now: Moment;
  private committed: Values;
  private savepoints: (Moment & { readonly name: string })[] = [];

  constructor(values: Values) {
    [this.now, this.committed] = [{ values, lasting: values }, values];
  }

  get values(): Values {
    return this.now.values;
  }

  set(key: string, value: string | undefined, isLocal: boolean): void {
    const change = (values: Values): Values => {
      const others = Object.entries(values).filter(([name]) => name !== key);
      return Object.fromEntries(value === undefined ? others : [...others, [key, value]]);
    };
    const { values, lasting } = this.now;
    this.now = {
      values: change(values),
      lasting: isLocal || key.startsWith('transaction_') ? lasting : change(lasting),
    };
  }

  reset(values: Values): void {
    this.now = { values, lasting: values };
  }

  end(commits: boolean): void {
    if (commits) this.committed = this.now.lasting;
    this.reset(this.committed);
    [this.status, this.savepoints] = ['I', []];
  }

  save(name: string): void {
    this.requireBlock('SAVEPOINT');
    if (this.savepoints.length >= PG_LIMITS.savepoints || name.length > PG_LIMITS.startupBytes)
      throw new PgError('limit', `A transaction can have at most ${PG_LIMITS.savepoints} savepoints, with short names`);
    this.savepoints.push({ ...this.now, name });
  }

  release(name: string): void {
    this.savepoints.length = this.find(name, 'RELEASE');
  }

  rollBackTo(name: string): void {
    this.savepoints.length = this.find(name, 'ROLLBACK TO') + 1;
    [this.now, this.status] = [this.savepoints.at(-1) ?? this.now, 'T'];
  }

  requireBlock(what: string): void {
    if (this.status === 'I') throw new PgError('noTransaction', `${what} can only be used after BEGIN`);
  }

  private find(name: string, what: string): number {
    this.requireBlock(what);
    const at = this.savepoints.findLastIndex((it) => it.name === name);
    if (at < 0) throw new PgError('noSavepoint', `There is no savepoint ${name}`);
    return at;
  }
}
