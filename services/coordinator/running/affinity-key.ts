/** Names what a task reads, so that tasks which read much the same bytes can be sent to the same leaf. */
import { crc32 } from 'node:zlib';
import { sum } from '../../../lib/basics/collections.js';
import type { TaskSpec } from '../../../lib/protocol/task-spec.js';
import { filesOf } from '../../../lib/tables/reading/table-read.js';
import type { Slice, Task } from './run.js';

/** A 32-bit hash. There is none where every leaf would fetch the same for the task, or nothing at all. */
export function affinityKey({ spec, slices }: Pick<Task, 'spec' | 'slices'>): number | undefined {
  const [largest] = slices?.toSorted((a, b) => b.rows - a.rows) ?? [];
  const location = slices ? largest?.location : firstRemoteFile(spec);
  if (location === undefined) return undefined;
  const row = largest ? roughFirstRow(largest) : 0;
  return scatter(crc32(`${row} ${location}`));
}

/** A CRC is linear, so those of names that count up would lie in a pattern. These are MurmurHash3's last steps. */
function scatter(crc: number): number {
  const once = Math.imul(crc ^ (crc >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

/** Queries cut a table at slightly different rows, so the row is rounded to a power of two that is near the slice's size. */
function roughFirstRow({ firstRow, rows }: Slice): number {
  const grain = 2 ** Math.floor(Math.log2(Math.max(1, rows)));
  return Math.round(firstRow / grain) * grain;
}

/** Of the largest remote input. */
function firstRemoteFile(spec: TaskSpec): string | undefined {
  if ('manifests' in spec) return spec.remote && spec.manifests[0]?.location;
  const [largest] = ('sql' in spec ? spec.inputs : spec.warm)
    .flatMap(({ remote, read }) => (remote && read.kind !== 'parts' ? [filesOf(read)] : []))
    .map((files) => ({ location: files[0]?.location, bytes: sum(files, ({ size }) => size) }))
    .sort((a, b) => b.bytes - a.bytes);
  return largest?.location;
}
