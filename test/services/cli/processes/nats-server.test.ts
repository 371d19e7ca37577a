import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { NatsBus } from '../../../../lib/protocol/nats-bus.js';
import { startNatsServer } from '../../../../services/cli/processes/nats-server.js';
import { startNats } from '../../../support/nats.js';
import { describeWithNats } from '../../../support/programs.js';
import { temporaryFolder } from '../../../support/warehouse.js';

const folder = temporaryFolder();
afterAll(folder.remove);

it('says how to get nats-server, or do without, when it is missing', async () => {
  await expect(startNatsServer(folder.path, folder.path, { folders: [folder.path] })).rejects.toMatchObject({
    code: 'UNAVAILABLE',
    message: expect.stringMatching(/nats-server is not on PATH.*apt install.*--nats URL.*nunatak serve/),
  });
});

describeWithNats('a nats-server of our own', () => {
  it('listens on loopback, and lets nobody in without its token', async () => {
    const nats = await startNats();
    onTestFinished(nats.stop);
    const { host, hostname } = new URL(nats.url);
    expect(hostname).toBe('127.0.0.1');
    await expect(NatsBus.connect(host, pino({ level: 'silent' }))).rejects.toThrow(/Cannot connect.*Authorization/);
  });

  it('passes on why it did not start', async () => {
    const file = join(folder.path, 'file');
    writeFileSync(file, '');
    await expect(startNatsServer(file, folder.path)).rejects.toThrow(/did not start: .*(JetStream|directory)/);
  });
});
