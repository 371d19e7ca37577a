import { describeSeed } from './suite.js';

describeSeed(1, 30);
