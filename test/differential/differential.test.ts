import { describeSeed } from './suite.js';

describeSeed(1, 60);
