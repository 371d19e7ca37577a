import { PgError, type State } from '../errors.js';
import { PG_LIMITS } from '../limits.js';

/** A connection's statements or portals, by name and within its limits. The one without a name can be replaced. */
export class Named<T extends { readonly bytes: number }> {
  private readonly items = new Map<string, T>();
  private bytes = 0;

  constructor(
    private readonly noun: string,
    private readonly most: number,
    private readonly states: { readonly missing: State; readonly taken: State },
  ) {}

  get all(): Iterable<T> {
    return this.items.values();
  }

  get(name: string): T {
    const item = this.items.get(name);
    if (!item) throw new PgError(this.states.missing, `There is no ${this.noun} "${name.slice(0, 100)}"`);
    return item;
  }

  add(name: string, item: T): void {
    if (name === '') this.remove(name);
    if (this.items.has(name))
      throw new PgError(this.states.taken, `The ${this.noun} "${name.slice(0, 100)}" already exists`);
    if (this.items.size >= this.most || this.bytes + item.bytes + name.length > PG_LIMITS.heldBytes) {
      const most = `${this.most} of them, in ${PG_LIMITS.heldBytes} bytes`;
      throw new PgError('limit', `Close a ${this.noun} first. A connection can have ${most}.`);
    }
    this.items.set(name, item);
    this.bytes += item.bytes + name.length;
  }

  remove(name: string): void {
    const item = this.items.get(name);
    if (item) this.bytes -= item.bytes + name.length;
    this.items.delete(name);
  }

  removeAll(but: (item: T, name: string) => boolean = () => false): void {
    for (const [name, item] of this.items) if (!but(item, name)) this.remove(name);
  }
}
