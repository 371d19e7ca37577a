/** Runs before each test file. No test, and no process that one starts, sees the developer's AWS account or a cloud's metadata. */
import { devNull } from 'node:os';
import { afterAll, vi } from 'vitest';

for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name];
Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
  // A test that names no endpoint is refused before it sends anything, and does not reach Amazon.
  AWS_ENDPOINT_URL: 'none',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
});

// The next file may run in the same process.
afterAll(() => void vi.useRealTimers().unstubAllEnvs().restoreAllMocks());
