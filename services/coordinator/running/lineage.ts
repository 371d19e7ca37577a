import { groupBy, present } from '../../../lib/basics/collections.js';
import { digestOfJson } from '../../../lib/basics/digest.js';
import type { Part, TaskSpec } from '../../../lib/protocol/task-spec.js';

/** What one task wrote. Later tasks always name it by `parts`, wherever its rows are by now. */
export interface Output<Maker> {
  readonly spec: TaskSpec;
  /** Of the first attempt that was sealed. */
  readonly parts: Part[];
  /** Whatever is needed to make it again. */
  maker: Maker;
  current: Part[];
  /** The lineage's clock when `current` was sealed. */
  sealedAt: number;
  isLost: boolean;
  /**
   * Whether tasks that read a new output would agree with those that have read the old one. They would not if its task is not
   * repeatable, or they have shared out one of its parts by row numbers.
   */
  canRemake: boolean;
}

/** The outputs of a query's tasks: where each is, whether it is lost, and whether another may stand in for it. */
export class Lineage<Maker> {
  /** Counts sealed outputs, so that news of a loss can be told apart from what was written since. */
  clock = 0;
  private outputs: Output<Maker>[] = [];
  private readonly byObject = new Map<string, Output<Maker>>();
  private reusable = new Map<string, Output<Maker>[]>();

  add(spec: TaskSpec, isRepeatable: boolean, parts: Part[], maker: Maker): void {
    const sealedAt = ++this.clock;
    const output = { spec, parts, maker, current: parts, sealedAt, isLost: false, canRemake: isRepeatable };
    this.outputs.push(output);
    if (parts[0]) this.byObject.set(parts[0].object.name, output);
  }

  of({ object }: Part): Output<Maker> {
    return present(this.byObject.get(object.name), `the task that wrote ${object.name}`);
  }

  /** Where a part is now. */
  locate<Read extends Part & { readonly range?: unknown }>(part: Read): Read {
    const output = this.of(part);
    output.canRemake &&= part.range === undefined;
    if (output.current === output.parts) return part;
    return { ...part, ...output.current.find(({ partition }) => partition === part.partition) };
  }

  /** A node that fails to give one object is taken to have lost all that it had by then. */
  lose(node: string, sealedBy = this.clock): void {
    for (const output of this.outputs)
      output.isLost ||= output.sealedAt <= sealedBy && output.current[0]?.object.node === node;
  }

  /** Puts new parts in the place of lost ones, unless their sizes show them to be other rows. */
  replace(output: Output<Maker>, parts: Part[]): boolean {
    const shapeOf = (all: readonly Part[]): string =>
      String(all.map(({ partition, rows }) => `${partition}:${rows}`).sort());
    // DuckDB does not promise one file for each partition, and two may share its rows out in any way.
    const areWhole = new Set(parts.map(({ partition }) => partition)).size === parts.length;
    output.canRemake &&= areWhole && shapeOf(parts) === shapeOf(output.parts);
    if (output.canRemake) Object.assign(output, { current: parts, sealedAt: ++this.clock, isLost: false });
    return output.canRemake;
  }

  /**
   * Before a query is planned anew: gives up what is lost for good, and offers the rest for reuse. What is made in its place
   * gets another name, so every task that read it, or was planned from it, gets another spec and runs again too.
   */
  offerForReuse(): void {
    this.outputs = this.outputs.filter((output) => !output.isLost || output.canRemake);
    this.reusable = groupBy(this.outputs, ({ spec }) => digestOf(spec));
  }

  /** Each output is given once, since two tasks with the same spec may have to draw their own random numbers. */
  reuse(spec: TaskSpec, maker: Maker): Part[] | undefined {
    const output = this.reusable.size > 0 ? this.reusable.get(digestOf(spec))?.shift() : undefined;
    return output && Object.assign(output, { maker }).parts;
  }
}

export function digestOf(spec: TaskSpec): string {
  return digestOfJson(spec);
}

export function withParts(spec: TaskSpec, change: <Read extends Part>(part: Read) => Read): TaskSpec {
  if (!('sql' in spec)) return spec;
  const inputs = spec.inputs.map((input) =>
    input.read.kind === 'parts' ? { ...input, read: { ...input.read, parts: input.read.parts.map(change) } } : input,
  );
  return { ...spec, inputs };
}
