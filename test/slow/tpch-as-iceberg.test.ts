import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { describeWithInstalled } from '../engines/programs.js';
import { describeWithProgram } from '../support/programs.js';

const TOOLS = '../shared/tools';
const run = promisify(execFile);

describeWithProgram(TOOLS, existsSync(TOOLS) ? TOOLS : undefined, 'TPC-H as Iceberg', () => {
  describeWithInstalled(['minio', 'python', 'seaweedfs'], 'on MinIO and in a REST catalog', () => {
    it('passes the acceptance check on a cluster', async () => {
      const data = (await run(`${TOOLS}/tpc-data`, ['tpch', '0.1'])).stdout.trim();
      const flags = ['--lake', `${data}/lake`, '--queries', `${data}/queries.sql`, '--plan', 'auto,shuffle'];
      const checked = run('npx', ['tsx', 'test/engines/check-tpch.ts', data, `${TOOLS}/check-sql`, ...flags]);
      await expect(checked).resolves.toMatchObject({ stdout: expect.stringContaining('44') });
    });
  });
});
