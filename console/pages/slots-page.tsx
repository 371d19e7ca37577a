import type { VNode } from 'preact';
import { formatSize } from '../../lib/basics/sizes.js';
import { hasErrorCode } from '../../lib/errors.js';
import type { ClusterStatus, PoolStatus } from '../../lib/protocol/cluster-status.js';
import { lookUp } from '../api/look-up.js';
import { pause } from '../api/pause.js';
import { formatDuration, formatNumber } from '../format.js';
import { useServices } from '../services.js';
import { Badge } from '../ui/badge.js';
import { type DataColumn, DataTable } from '../ui/data-table.js';
import { Meter } from '../ui/meter.js';
import { Page } from '../ui/page.js';
import { Problem } from '../ui/problem.js';
import { useLoaded } from '../ui/use-loaded.js';
import { WhenLoaded } from '../ui/when-loaded.js';

const STATUS_MS = 2000;

interface Node extends Readonly<Record<'id' | 'role' | 'host' | 'state', string>> {
  readonly pool: string | null;
  readonly slots: number | null;
  readonly used_slots: number | null;
  readonly memory_bytes: string | null;
  readonly is_leader: boolean | null;
  readonly up_ms: string;
}

const NODES_SQL = `SELECT id, role, host, state, pool, slots, used_slots, memory_bytes, is_leader,
  epoch_ms(now()) - epoch_ms(started_at) AS up_ms FROM system.nodes ORDER BY role, pool, id`;

const usage = (used: number, slots: number): VNode => <Meter share={used / slots}>{`${used} of ${slots}`}</Meter>;

const POOL_COLUMNS: DataColumn<PoolStatus>[] = [
  ['Pool', ({ name }) => name],
  ['Slots in use', ({ usedSlots, slots }) => usage(usedSlots, slots)],
  ['Running tasks', ({ runningTasks }) => formatNumber(runningTasks), 'number'],
  ['Queued tasks', ({ queuedTasks }) => formatNumber(queuedTasks), 'number'],
  ['Started tasks', ({ startedTasks }) => formatNumber(startedTasks), 'number'],
];

const NODE_COLUMNS: DataColumn<Node>[] = [
  ['Role', (node) => (node.is_leader ? `${node.role} (leader)` : node.role)],
  ['State', ({ state }) => <Badge state={state} />],
  ['Slots in use', (node) => node.slots !== null && usage(node.used_slots ?? 0, node.slots)],
  ['Pool', ({ pool }) => pool],
  ['Host', ({ host }) => host],
  ['Id', ({ id }) => <code>{id}</code>],
  ['Memory', (node) => node.memory_bytes !== null && formatSize(Number(node.memory_bytes)), 'number'],
  ['Up for', (node) => formatDuration(Number(node.up_ms)), 'number'],
];

/** Only the status is asked for again and again. A look at the nodes is a job, which would keep an idle pool awake. */
export function SlotsPage(): VNode {
  const { api } = useServices();
  const nodes = useLoaded((signal) => lookUp<Node>(api, { sql: NODES_SQL }, signal), []);
  const status = useLoaded<ClusterStatus>(async (signal, show) => {
    for (;;) {
      show(await api.status(signal));
      await pause(STATUS_MS, signal);
    }
  }, []);
  return (
    <Page
      title="Slots"
      about="A slot is one thread of a leaf, with its share of memory."
      onRefresh={() => [nodes, status].forEach(({ reload }) => reload())}
    >
      <h2>Pools</h2>
      {hasErrorCode(status.error, 'FORBIDDEN') ? (
        <p class="empty">Only an admin sees the pools' load.</p>
      ) : (
        <WhenLoaded of={status}>
          {({ isLeader, pools, lakeError }) => (
            <>
              <Problem title="The lake cannot be read" error={lakeError ?? undefined} />
              <DataTable
                label="Pools"
                columns={POOL_COLUMNS}
                rows={pools}
                empty={
                  isLeader
                    ? 'There are no pools.'
                    : "This coordinator does not lead, so it does not know the pools' load."
                }
              />
            </>
          )}
        </WhenLoaded>
      )}
      <h2>Nodes</h2>
      <WhenLoaded of={nodes}>{(rows) => <DataTable label="Nodes" columns={NODE_COLUMNS} rows={rows} />}</WhenLoaded>
    </Page>
  );
}
