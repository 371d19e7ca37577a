import { describe } from 'vitest';
import { describePruning } from '../engines/pruning/suite.js';

describe.each((process.env.PRUNING_SEEDS ?? '2,3').split(',').map(Number))('seed %i', (seed) => {
  describePruning(seed, 150);
});
