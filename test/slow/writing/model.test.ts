import { testWrites } from '../../differential/writes/suite.js';

/** `WRITE_SEEDS=7,8` runs those seeds instead. */
const seeds = process.env.WRITE_SEEDS?.split(',').map(Number) ?? Array.from({ length: 15 }, (_, at) => at + 2);

for (const seed of seeds) testWrites(seed, 40);
