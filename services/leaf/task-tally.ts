import { sum } from '../../lib/basics/collections.js';
import type { TaskOutcome } from '../../lib/protocol/messages.js';
import type { InputSupply } from './input-supply.js';

/** What one task has read so far, so that one that fails still tells what it fetched. */
export class TaskTally {
  readonly inputs: InputSupply[] = [];
  scanned: { readonly bytesScanned: number } = { bytesScanned: 0 };

  get counts(): Pick<TaskOutcome, 'bytesScanned' | 'bytesFromOrigin' | 'scans'> {
    const inputs = this.inputs.map(({ scan, bytes }) => ({ scan, bytes }));
    const scans = inputs.flatMap(({ scan, bytes }) => (scan === undefined ? [] : [{ scan, bytes }]));
    return {
      bytesScanned: this.scanned.bytesScanned,
      bytesFromOrigin: sum(inputs, ({ bytes }) => bytes.origin),
      ...(scans.length > 0 && { scans }),
    };
  }
}
