#!/usr/bin/env node
// Every running DuckDB call holds a libuv thread, and the pool's size is fixed when it is first used.
// Loading an ES module uses it, so this one file is CommonJS.
process.env.UV_THREADPOOL_SIZE ??= '128';
import('../dist/services/cli/main.js');
