import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { z } from 'zod';
import type { Bus } from '../../../lib/protocol/bus.js';
import { LocalBus } from '../../../lib/protocol/local-bus.js';
import { type Nats, startNats } from '../../support/nats.js';
import { describeWithNats } from '../../support/programs.js';

const words = { subject: 'test.words', schema: z.string() };

function contract(connect: () => Promise<Bus>) {
  it('delivers in order, to those who are subscribed to the subject at the time', async () => {
    const bus = await connect();
    const [early, late]: [string[], string[]] = [[], []];
    const unsubscribe = bus.subscribe(words, (word) => early.push(word));
    for (const word of ['a', 'b']) bus.publish(words, word);
    bus.publish({ ...words, subject: 'test.other' }, 'other');
    await bus.flush();
    unsubscribe();
    bus.subscribe(words, (word) => late.push(word));
    bus.publish(words, 'c');
    await bus.flush();
    expect([early, late]).toEqual([['a', 'b'], ['c']]);
  });

  it('drops what is published after it has closed', async () => {
    const bus = await connect();
    await bus.close();
    expect(bus.isConnected).toBe(false);
    expect(() => bus.publish(words, 'late')).not.toThrow();
  });
}

describe('the in-process bus', () => contract(async () => new LocalBus()));

describeWithNats('the NATS bus', () => {
  let nats: Nats;
  beforeAll(async () => {
    nats = await startNats();
  });
  afterAll(() => nats.stop());
  contract(() => nats.connect());

  it('drops a message that is malformed or too large, and carries on', async () => {
    const bus = await nats.connect();
    const heard: string[] = [];
    bus.subscribe(words, (word) => heard.push(word));
    for (const payload of ['{', '5']) bus.connection.publish(words.subject, payload);
    for (const word of ['x'.repeat(2_000_000), 'next']) bus.publish(words, word);
    await bus.flush();
    expect(heard).toEqual(['next']);
  });
});
