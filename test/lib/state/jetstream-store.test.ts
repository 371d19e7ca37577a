import { expect, it, onTestFinished } from 'vitest';
import { JetStreamStore } from '../../../lib/state/jetstream-store.js';
import { startNats } from '../../support/nats.js';
import { describeWithNats } from '../../support/programs.js';

describeWithNats('a JetStream store', () => {
  it('makes its bucket again when NATS has lost it', async () => {
    const nats = await startNats();
    onTestFinished(nats.stop);
    const { connection } = await nats.connect();
    const store = await JetStreamStore.open(connection);
    const loseData = async () => (await connection.jetstreamManager()).streams.delete('KV_nunatak');

    await loseData();
    expect(await store.put('jobs', 'a', Buffer.from('one'), 0)).toBe(1);
    await loseData();
    expect(await store.keys('jobs')).toEqual([]);
    await loseData();
    expect(await store.get('jobs', 'a')).toBeUndefined();
  });
});
