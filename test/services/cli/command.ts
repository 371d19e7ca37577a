import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, onTestFinished } from 'vitest';
import { temporaryFolder } from '../../support/warehouse.js';

const BIN = fileURLToPath(new URL('../../../bin/nunatak.js', import.meta.url));

interface Extras {
  env?: Record<string, string>;
  input?: string | Uint8Array;
  /** Flags for Node itself. */
  node?: string[];
}

/** Runs the built command in a folder of its own, which also holds its state and its temporary files. */
export function openWorkplace() {
  const folder = temporaryFolder();
  afterAll(folder.remove);
  const at = (name: string) => join(folder.path, name);
  mkdirSync(at('tmp'));
  const inherited = Object.entries(process.env).filter(([name]) => !/^(NUNATAK_|npm_)/.test(name));

  function start(args: string[], { env, input = '', node = [] }: Extras = {}) {
    const child = spawn(process.execPath, [...node, BIN, ...args], {
      cwd: folder.path,
      env: { ...Object.fromEntries(inherited), XDG_STATE_HOME: at('state'), TMPDIR: at('tmp'), ...env },
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (text: string) => (output[name] += text));
    }
    child.stdin.end(input);
    const ended = once(child, 'close').then(([code]) => ({ code: code as number | null, ...output }));
    return {
      child,
      ended,
      async untilStderr(pattern: RegExp) {
        while (!pattern.test(output.stderr)) {
          if ('code' in (await Promise.race([once(child.stderr, 'data'), ended]))) throw new Error(output.stderr);
        }
        return pattern.exec(output.stderr)!;
      },
    };
  }

  return {
    at,
    start,
    run: (args: string[], extras?: Extras) => start(args, extras).ended,
    put(name: string, content: string | Uint8Array) {
      mkdirSync(dirname(at(name)), { recursive: true });
      writeFileSync(at(name), content);
    },
  };
}
