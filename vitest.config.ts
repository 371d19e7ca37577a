import { defineConfig } from 'vitest/config';

const shared = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  setupFiles: ['test/support/environment.ts'],
  env: { UV_THREADPOOL_SIZE: '32' },
};

/** These replace a module, and so need a process each. */
const MOCKED = 'test/**/*.mocked.test.ts';

export default defineConfig({
  test: {
    // The default leaves a core idle, and the tests spend much of their time waiting.
    maxWorkers: '100%',
    projects: [
      // Loading and warming up the source anew for each file would take a quarter of the time.
      {
        test: {
          ...shared,
          isolate: false,
          name: 'quick',
          include: ['test/**/*.test.ts'],
          exclude: ['test/slow/**', 'test/k8s/**', MOCKED],
        },
      },
      { test: { ...shared, name: 'quick-mocked', include: [MOCKED] } },
      { test: { ...shared, name: 'slow', include: ['test/slow/**/*.test.ts'], testTimeout: 1_200_000 } },
      {
        test: {
          ...shared,
          name: 'k8s',
          include: ['test/k8s/**/*.test.ts'],
          testTimeout: 600_000,
          hookTimeout: 600_000,
        },
      },
    ],
  },
});
