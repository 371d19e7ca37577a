import { sum } from '../../../lib/basics/collections.js';

/**
 * Runs a stage's tasks, and gives their outputs in order. It ends at the first failure, and as soon as the first tasks have
 * made `enoughRows`. Tasks that are then still running are the caller's to stop.
 *
 * Tasks that come as a stream are drawn only as the `slots` get through them, so that no manifest is read long before its
 * files are. Where a few rows may be enough, that starts with a single task.
 */
export function produce<Task, Output extends { readonly rows: number }>(
  tasks: readonly Task[] | AsyncIterable<Task>,
  run: (task: Task) => Promise<Output[]>,
  slots: number,
  enoughRows = Infinity,
): Promise<Output[]> {
  return new Promise((resolve, reject) => {
    const outputs: (Output[] | undefined)[] = [];
    /** The tasks from the first on that have all finished. */
    const prefix = { tasks: 0, rows: 0 };
    let [finished, isListed, isOver] = [0, false, false];
    let wake = (): void => undefined;

    const fail = (error: Error): void => {
      isOver = true;
      reject(error);
      wake();
    };
    const advance = (): void => {
      for (let next; prefix.rows < enoughRows && (next = outputs[prefix.tasks]); prefix.tasks++)
        prefix.rows += sum(next, ({ rows }) => rows);
      if (prefix.rows >= enoughRows || (isListed && prefix.tasks === outputs.length)) {
        isOver = true;
        resolve(outputs.slice(0, prefix.tasks).flatMap((output) => output ?? []));
      }
      wake();
    };
    const start = (task: Task): void => {
      const index = outputs.push(undefined) - 1;
      run(task).then((output) => {
        outputs[index] = output;
        finished++;
        advance();
      }, fail);
    };
    const isFull = (): boolean =>
      outputs.length - finished >= Math.min(2 * slots, enoughRows < Infinity ? finished + 1 : Infinity);
    const draw = async (): Promise<void> => {
      if (!(Symbol.asyncIterator in tasks)) return tasks.forEach(start);
      for await (const task of tasks) {
        if (!isOver) start(task);
        while (!isOver && isFull()) await new Promise<void>((awake) => (wake = awake));
        if (isOver) return;
      }
    };
    draw().then(() => {
      isListed = true;
      advance();
    }, fail);
  });
}
