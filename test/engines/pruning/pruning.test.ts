import { describePruning } from './suite.js';

describePruning(1, 5);
