import { abortable } from '../../lib/basics/abortable.js';
import { groupBy } from '../../lib/basics/collections.js';
import type { Range } from '../../lib/basics/ranges.js';
import type { Answer } from '../../lib/cache/wire.js';

/** After this many fetches of others that brought it nothing, a caller waits for no more. */
const MOST_JOINS = 2;

interface Flight {
  readonly answer: Promise<Answer>;
  readonly controller: AbortController;
  /** Takes it off the list of those that can be joined. */
  close(): void;
  waiters: number;
}

interface Fetch {
  readonly object: string;
  readonly blocks: readonly Range[];
  /** Whether a block is worth a fetch of the caller's own, after another's has not brought it. */
  insistsOn(block: Range): boolean;
  /** With the caller's credentials. Its signal aborts when nobody waits for it any more. */
  run(blocks: readonly Range[], signal: AbortSignal): Promise<Answer>;
}

/** Has concurrent misses of a block share one fetch. A caller fails only by the failure of its own. */
export class SharedFetches {
  private readonly flights = new Map<string, { readonly flight: Flight; readonly index: number }>();

  async get(fetch: Fetch, signal: AbortSignal, joins = 0): Promise<Answer> {
    signal.throwIfAborted();
    const seats = fetch.blocks.map((block, position) => {
      const seat = joins < MOST_JOINS ? this.flights.get(nameOf(fetch.object, block)) : undefined;
      return { block, position, ...seat };
    });
    const answer: Answer = seats.map(() => undefined);
    const waits = [...groupBy(seats, ({ flight }) => flight)].map(async ([other, group]) => {
      const blocks = group.map(({ block }) => block);
      const waited = this.wait(other ?? this.launch({ ...fetch, blocks }), signal);
      const got = await (other ? waited.catch((): Answer => []) : waited);
      group.forEach(({ position, index }, own) => (answer[position] = got[index ?? own]));
      signal.throwIfAborted();
      const lacking = other ? group.filter(({ block, position }) => !answer[position] && fetch.insistsOn(block)) : [];
      if (lacking.length === 0) return;
      const more = await this.get({ ...fetch, blocks: lacking.map(({ block }) => block) }, signal, joins + 1);
      lacking.forEach(({ position }, index) => (answer[position] = more[index]));
    });
    await Promise.all(waits);
    return answer;
  }

  /** What is being fetched of the object now is given to no later caller. */
  forget(object: string): void {
    for (const name of this.flights.keys()) if (name.startsWith(object)) this.flights.delete(name);
  }

  private launch(fetch: Fetch): Flight {
    const names = fetch.blocks.map((block) => nameOf(fetch.object, block));
    const controller = new AbortController();
    const close = (): void => {
      for (const name of names) if (this.flights.get(name)?.flight === flight) this.flights.delete(name);
    };
    const flight = { answer: fetch.run(fetch.blocks, controller.signal).finally(close), controller, close, waiters: 0 };
    names.forEach((name, index) => this.flights.set(name, { flight, index }));
    return flight;
  }

  private async wait(flight: Flight, signal: AbortSignal): Promise<Answer> {
    flight.waiters++;
    try {
      return await abortable(flight.answer, signal);
    } finally {
      if (--flight.waiters === 0 && signal.aborted) {
        flight.close();
        flight.controller.abort(signal.reason);
      }
    }
  }
}

function nameOf(object: string, [start, end]: Range): string {
  return `${object}/${start}/${end}`;
}
