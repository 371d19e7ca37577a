import { present } from '../../../lib/basics/collections.js';

/** What the heap spends on a name besides its characters. */
const NAME_OVERHEAD_BYTES = 128;

/** Gives small numbers to strings that many blocks share, for as long as any block has them. */
export class Names {
  memoryBytes = 0;
  private readonly numbers = new Map<string, number>();
  private readonly names: (string | undefined)[] = [];
  private readonly holders: number[] = [];
  private readonly free: number[] = [];

  numberOf(name: string): number | undefined {
    return this.numbers.get(name);
  }

  nameOf(number: number): string {
    return present(this.names[number], 'a name that is held');
  }

  hold(name: string): number {
    let number = this.numbers.get(name);
    if (number === undefined) {
      number = this.free.pop() ?? this.names.length;
      this.numbers.set(name, number);
      this.names[number] = name;
      this.memoryBytes += NAME_OVERHEAD_BYTES + name.length;
    }
    this.holders[number] = (this.holders[number] ?? 0) + 1;
    return number;
  }

  release(number: number): void {
    const name = this.nameOf(number);
    this.holders[number] = (this.holders[number] ?? 0) - 1;
    if (this.holders[number] > 0) return;
    this.numbers.delete(name);
    this.names[number] = undefined;
    this.free.push(number);
    this.memoryBytes -= NAME_OVERHEAD_BYTES + name.length;
  }
}
