import { testShortcuts } from './suite.js';

testShortcuts(1, 12);
