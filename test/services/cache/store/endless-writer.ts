/** A process that writes, re-inserts and evicts until it is killed. It prints the number of each block that is durable. */
import { pino } from 'pino';
import { DiskBudget } from '../../../../lib/cache/budget/disk-budget.js';
import { MemoryBudget } from '../../../../lib/cache/budget/memory-budget.js';
import { BlockStore } from '../../../../services/cache/store/block-store.js';
import { realFileIo } from '../../../../services/cache/store/file-io.js';
import { contentOf, keyOf, MIB } from './blocks.js';

const [directory = '', fatalWrite] = process.argv.slice(2);
let writes = 0;
const store = await BlockStore.open({
  directory,
  memory: new MemoryBudget(0),
  disk: new DiskBudget(MIB),
  log: pino({ level: 'silent' }),
  io: {
    write: async (file, buffers, position) => {
      if (++writes < Number(fatalWrite)) return realFileIo.write(file, buffers, position);
      const all = Buffer.concat(buffers);
      await realFileIo.write(file, [all.subarray(0, all.length >> 1)], position);
      process.kill(process.pid, 'SIGKILL');
      return new Promise(() => undefined);
    },
  },
});
for (let number = 0; ; number++) {
  const key = keyOf(number, 5000);
  store.admit(key, 'sales', ...contentOf(key));
  store.touch(key);
  if (number % 5 > 0) continue;
  await store.flush();
  console.log(number);
}
