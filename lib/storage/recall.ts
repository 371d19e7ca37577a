/**
 * Finding a table's current files takes several requests to a remote store, one after another, and they seldom answer
 * anything new. So a query may begin on their last answers, while all of them are asked again at once.
 */
import { isDeepStrictEqual } from 'node:util';
import type { BudgetedCache, MemoryBudget } from '../cache/budget/memory-budget.js';
import { isRemote } from './locations.js';
import type { ObjectStore } from './object-store.js';

/** Roughly what one listed file takes in memory. */
const ENTRY_BYTES = 600;

interface Answer {
  readonly value: unknown;
}

/** The look-ups of one statement. Nothing that follows from them may be shown or stored until `isConfirmed` says so. */
export class Guesses {
  private readonly controller = new AbortController();
  private readonly checks: Promise<void>[] = [];

  constructor(
    private readonly answers: BudgetedCache<Answer>,
    private readonly mayGuess: boolean,
  ) {}

  /** Aborts as soon as a guess has proved wrong. */
  get disproved(): AbortSignal {
    return this.controller.signal;
  }

  /** Whether the store has given every answer that was guessed. */
  async isConfirmed(): Promise<boolean> {
    while (this.checks.length > 0) await Promise.all(this.checks.splice(0));
    return !this.disproved.aborted;
  }

  /** `purpose` keeps apart callers that list one folder with different filters. Reads are remembered, so must be short. */
  over(store: ObjectStore, purpose = ''): ObjectStore {
    const ask = <T>(what: string, location: string, call: () => Promise<T>): Promise<T> =>
      isRemote(location) ? this.ask([what, purpose, location].join('\0'), call) : call();
    return {
      stat: (location, signal) => ask('stat', location, () => store.stat(location, signal)),
      file: (location, signal) => ask('file', location, () => store.file(location, signal)),
      children: (folder, signal) => ask('children', folder, () => store.children(folder, signal)),
      list: (folder, skip, signal) => ask('list', folder, () => store.list(folder, skip, signal)),
      read: (location, offset, length, options) =>
        ask(`${offset} ${length} ${options?.version}`, location, () => store.read(location, offset, length, options)),
    };
  }

  private ask<T>(key: string, call: () => Promise<T>): Promise<T> {
    const guess = this.mayGuess ? this.answers.get(key) : undefined;
    const truth = call().then(
      (value) => {
        const entries = Array.isArray(value) ? value.length : 0;
        if (guess && isDeepStrictEqual(value, guess.value)) return guess.value as T;
        this.answers.set(key, { value }, key.length + ENTRY_BYTES * (1 + entries));
        if (guess) this.controller.abort(new Error('A table has changed'));
        return value;
      },
      (error: unknown) => {
        this.answers.delete(key);
        if (guess) this.controller.abort(error);
        throw error;
      },
    );
    if (!guess) return truth;
    this.checks.push(truth.then(nothing, nothing));
    return Promise.resolve(guess.value as T);
  }
}

/** What remote stores last answered. */
export class Recall {
  private readonly answers: BudgetedCache<Answer>;

  constructor(memory: MemoryBudget) {
    this.answers = memory.cache('listings');
  }

  /** Without `mayGuess`, every answer is waited for, and only remembered. */
  begin(mayGuess: boolean): Guesses {
    return new Guesses(this.answers, mayGuess);
  }
}

function nothing(): void {
  return undefined;
}
