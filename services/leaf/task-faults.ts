import { formatSize } from '../../lib/basics/sizes.js';
import { type ErrorBody, hasErrorCode, NunatakError } from '../../lib/errors.js';
import { shortErrorBody } from '../../lib/protocol/job.js';
import type { Fault } from '../../lib/protocol/messages.js';
import type { ShuffleError } from '../../lib/protocol/shuffle-client.js';
import { EngineError } from '../../lib/sql/engine.js';

const DISK_FULL: ErrorBody = {
  code: 'LIMIT_EXCEEDED',
  message: "A leaf's disk is full. Give it more room with --scratch-dir.",
};

/** A failure that is not the query's own doing, so that the leader may get round it. */
export class TaskFault extends NunatakError {
  constructor(
    readonly fault: Fault,
    { code, message }: ErrorBody,
  ) {
    super(code, message);
  }
}

export function handedBack(why: string): TaskFault {
  return new TaskFault({ kind: 'handedBack' }, { code: 'UNAVAILABLE', message: why });
}

export function shuffleFault(kind: 'input' | 'output', error: ShuffleError): TaskFault {
  return new TaskFault({ kind, node: error.node }, error);
}

/** What to raise if the task ran out of memory or disk. No file is to blame for either. */
export function shortage(error: unknown, memoryBytes?: number): NunatakError | undefined {
  // The mirror has advice of its own.
  if (error instanceof NunatakError && hasErrorCode(error.cause, 'ENOSPC', 'EDQUOT'))
    return new TaskFault({ kind: 'disk' }, error);
  const isEngines = error instanceof EngineError;
  // DuckDB calls it a lack of memory when it has no more room to spill to.
  const isDiskFull = isEngines
    ? /^(IO|Out of Memory)$/i.test(error.type) &&
      /No space left|quota exceeded|max_temp_directory_size/.test(error.message)
    : hasErrorCode(error, 'ENOSPC', 'EDQUOT');
  if (isDiskFull) return new TaskFault({ kind: 'disk' }, DISK_FULL);
  if (!isEngines || !/^Out of Memory$/i.test(error.type) || memoryBytes === undefined) return undefined;
  const message =
    `A task ran out of memory with ${formatSize(memoryBytes)}. Give leaves more with --memory, or have the query hold less ` +
    'at once: aggregates such as list, string_agg and median, and very large values, cannot spill to disk.';
  return new TaskFault({ kind: 'memory' }, { code: 'LIMIT_EXCEEDED', message });
}

/** How a failure reads in a task's outcome. */
export function failureOf(error: unknown): { error: ErrorBody; fault?: Fault } {
  const failure = shortage(error) ?? error;
  return { error: shortErrorBody(failure), ...(failure instanceof TaskFault && { fault: failure.fault }) };
}
