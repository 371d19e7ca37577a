import { findInstalled, type Program } from '../infra/installed.js';
import { describeWithProgram } from '../support/programs.js';

/** Declares tests that need programs which `test/infra/install` provides. */
export function describeWithInstalled(programs: Program[], name: string, tests: () => void) {
  const program = programs.find((it) => !findInstalled(it)) ?? programs[0]!;
  describeWithProgram(`${program} (from test/infra/install)`, findInstalled(program), name, tests);
}
