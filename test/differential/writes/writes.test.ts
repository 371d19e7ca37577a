import { testWrites } from './suite.js';

testWrites(1, 30);
