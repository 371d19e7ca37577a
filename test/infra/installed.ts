import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/** Where `test/infra/install` puts each program, in a folder of its own. */
export const PROGRAMS_DIR = resolve(
  process.env.TEST_PROGRAMS_DIR ||
    join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'nunatak-test-programs'),
);

const PATHS = {
  minio: 'bin/minio',
  python: 'bin/python',
  seaweedfs: 'bin/weed',
  trino: 'opt/trino-server',
};

export type Program = keyof typeof PATHS;

export function findInstalled(program: Program): string | undefined {
  const path = join(PROGRAMS_DIR, program, PATHS[program]);
  return existsSync(path) ? path : undefined;
}

export function requireInstalled(program: Program): string {
  const path = findInstalled(program);
  if (!path) throw new Error(`${program} is not in ${PROGRAMS_DIR}. Run: test/infra/install ${program}`);
  return path;
}
