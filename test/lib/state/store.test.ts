import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { z } from 'zod';
import { FileStore } from '../../../lib/state/file-store.js';
import { JetStreamStore } from '../../../lib/state/jetstream-store.js';
import { Records, type StateStore } from '../../../lib/state/store.js';
import { type Nats, startNats } from '../../support/nats.js';
import { describeWithNats } from '../../support/programs.js';
import { temporaryFolder } from '../../support/warehouse.js';

const bytes = (text: string) => Buffer.from(text);

/** Each call of `open` gives another client of the same store. */
function contract(open: () => Promise<StateStore>) {
  let store: StateStore;
  beforeAll(async () => {
    store = await open();
  });
  const read = async (collection: string, key: string) => {
    const found = await store.get(collection, key);
    return found && { text: Buffer.from(found.value).toString(), revision: found.revision };
  };

  it('has nothing at first, and deletes nothing without complaint', async () => {
    expect(await store.get('empty', 'a')).toBeUndefined();
    expect(await store.keys('empty')).toEqual([]);
    await store.delete('empty', 'a');
  });

  it('takes a write only at the revision that the writer saw', async () => {
    const first = (await store.put('swap', 'a', bytes('one'), 0))!;
    expect(await store.put('swap', 'a', bytes('again'), 0)).toBeUndefined();
    const second = (await store.put('swap', 'a', bytes('two'), first))!;
    for (const wrong of [0, first, second + 1, second + 50])
      expect(await store.put('swap', 'a', bytes('wrong'), wrong)).toBeUndefined();
    expect(await read('swap', 'a')).toEqual({ text: 'two', revision: second });
  });

  it('does not bring a deleted record back for an update, and lets it be made anew', async () => {
    const revision = (await store.put('deleted', 'a', bytes('one'), 0))!;
    await store.delete('deleted', 'a');
    expect(await store.put('deleted', 'a', bytes('late'), revision)).toBeUndefined();
    expect(await store.keys('deleted')).toEqual([]);
    expect(await store.put('deleted', 'a', bytes('new'), 0)).toBeGreaterThan(0);
    expect((await read('deleted', 'a'))?.text).toBe('new');
  });

  it('loses no update when several clients race', async () => {
    const add = async (client: StateStore) => {
      for (let added = 0; added < 10;) {
        const seen = await client.get('race', 'count');
        const next = bytes(`${Number(Buffer.from(seen?.value ?? '0').toString()) + 1}`);
        if (await client.put('race', 'count', next, seen?.revision ?? 0)) added++;
      }
    };
    await Promise.all((await Promise.all([open(), open(), open(), open()])).map(add));
    expect((await read('race', 'count'))?.text).toBe('40');
  });

  it('keeps keys and collections with similar names apart', async () => {
    const keys = ['-', '0', '_', 'a', 'a-', 'a_b', 'k'.repeat(128)];
    for (const key of keys) await store.put('odd', key, bytes(key), 0);
    await store.put('odd-too', 'a', bytes('other'), 0);
    await store.delete('odd', 'a');
    expect((await store.keys('odd')).sort()).toEqual(keys.filter((key) => key !== 'a'));
    expect((await read('odd', 'a-'))?.text).toBe('a-');
    expect(await store.keys('odd-too')).toEqual(['a']);
  });

  it.each(['', '.', '..', 'a/b', 'a.b', '*', '>', 'a b', 'é', 'A', 'a\n', 'k'.repeat(129)])(
    'refuses the name %j, and harms no other record',
    async (name) => {
      await store.put('guarded', 'a', bytes('safe'), 0);
      await expect(store.put('guarded', name, bytes('x'), 0)).rejects.toThrow('cannot name');
      await expect(store.get('guarded', name)).rejects.toThrow('cannot name');
      await expect(store.delete('guarded', name)).rejects.toThrow('cannot name');
      await expect(store.keys(name)).rejects.toThrow('cannot name');
      expect((await read('guarded', 'a'))?.text).toBe('safe');
    },
  );

  it('refuses a record of another format, and says what to do', async () => {
    await new Records(store, 'formats', 2, z.string()).put('a', 'new', 0);
    expect((await new Records(store, 'formats', 2, z.string()).get('a'))?.value).toBe('new');
    await expect(new Records(store, 'formats', 1, z.string()).get('a')).rejects.toMatchObject({
      code: 'UNSUPPORTED',
      message: expect.stringMatching(/formats\/a has format 2.*Upgrade/),
    });
  });

  it.each([
    ['cut', '{"format":1,"rec'],
    ['null', 'null'],
    ['shape', '{"format":1,"record":5}'],
  ])('names a damaged record (%s)', async (key, text) => {
    await store.put('damaged', key, bytes(text), 0);
    await expect(new Records(store, 'damaged', 1, z.string()).get(key)).rejects.toMatchObject({
      code: 'BAD_DATA',
      message: expect.stringContaining(`damaged/${key}`),
    });
  });

  it('holds a record whose JSON is larger than a NATS message', async () => {
    const records = new Records(store, 'large', 1, z.array(z.string()));
    const names = Array.from({ length: 100_000 }, (_, index) => `column number ${index}`);
    await records.put('a', names, 0);
    expect((await records.get('a'))?.value).toEqual(names);
  });
}

describe('the file store', () => {
  const folder = temporaryFolder();
  afterAll(folder.remove);
  contract(async () => new FileStore(folder.path));
});

describeWithNats('the JetStream store', () => {
  let nats: Nats;
  beforeAll(async () => {
    nats = await startNats();
  });
  afterAll(() => nats.stop());
  contract(async () => JetStreamStore.open((await nats.connect()).connection));

  it('is unavailable once its connection is gone', async () => {
    const bus = await nats.connect();
    const store = await JetStreamStore.open(bus.connection);
    await bus.close();
    await expect(store.get('swap', 'a')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    await expect(store.put('swap', 'b', bytes('x'), 0)).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });
});
