import { describe, it } from 'vitest';
import { findNatsServer } from '../../services/cli/processes/nats-server.js';

/** Declares tests that need a program. Without it they are skipped, except in CI, where that would hide a gap. */
export function describeWithProgram(program: string, path: string | undefined, name: string, tests: () => void) {
  if (path !== undefined) describe(name, tests);
  else if (process.env.CI !== 'true') describe.skip(`${name} (skipped: ${program} is not installed)`, tests);
  else {
    it(`${name} can run`, () => {
      throw new Error(`${program} is not installed, and CI may not skip the tests that need it`);
    });
  }
}

export function describeWithNats(name: string, tests: () => void) {
  describeWithProgram('nats-server', findNatsServer(), name, tests);
}
