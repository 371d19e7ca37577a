/** The Events that tell of a change in a cluster's status. */
import { randomBytes } from 'node:crypto';
import { type Owner, referenceTo } from '../desired/cluster.js';
import { MANAGER } from '../kube/api.js';
import { type KubeObject, typeOf } from '../kube/objects.js';
import { DEFAULT_POOL } from '../scaling/pools.js';
import type { Condition, Status } from '../spec/status.js';

interface Notice {
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
}

export function noticesOf(before: Status, after: Status): Notice[] {
  const notices = new Map<string, Notice>();
  for (const condition of after.conditions ?? []) {
    const was = before.conditions?.find(({ type }) => type === condition.type);
    const type = typeOfChange(was, condition);
    // Ready repeats the reason of the condition that holds it back.
    if (type) notices.set(condition.reason, { type, reason: condition.reason, message: condition.message });
  }
  const sizes = ({ slots, pools = [] }: Status): Map<string, number | undefined> =>
    new Map([[DEFAULT_POOL, slots], ...pools.map((pool) => [pool.name, pool.slots] as const)]);
  const scalings = [...sizes(after)].flatMap(([pool, slots]): Notice[] => {
    const was = sizes(before).get(pool) ?? 0;
    const message = `The pool ${pool} goes from ${was} to ${slots} slots`;
    return slots === undefined || slots === was ? [] : [{ type: 'Normal', reason: 'Scaled', message }];
  });
  return [...notices.values(), ...scalings];
}

function typeOfChange(
  was: Condition | undefined,
  { type, status, reason, message }: Condition,
): Notice['type'] | undefined {
  if (was?.reason === reason && (type !== 'Reconciled' || was.message === message)) return undefined;
  if (type === 'Progressing') return reason === 'PodsFailing' ? 'Warning' : undefined;
  if (status === 'True') return type === 'Ready' || was?.status === 'False' ? 'Normal' : undefined;
  // A new cluster is not ready, and that is no news.
  return status === 'False' && (type !== 'Ready' || was?.status === 'True') ? 'Warning' : undefined;
}

export function eventOf(owner: Owner, notice: Notice, now: Date): KubeObject {
  const { namespace, name } = owner;
  const details = {
    involvedObject: { ...referenceTo(owner), namespace },
    source: { component: MANAGER },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  return {
    ...typeOf('Event'),
    metadata: { namespace, name: `${name}.${randomBytes(8).toString('hex')}` },
    ...notice,
    ...details,
  };
}
