/**
 * Puts what deploy/Dockerfile copies in build/image: the built package, and its locked production dependencies for Linux.
 *
 *   npm run image:files -- [--arch amd64|arm64]        this machine's architecture, if none is named
 */
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';

const NPM_CPUS = new Map([
  ['amd64', 'x64'],
  ['x64', 'x64'],
  ['arm64', 'arm64'],
]);
/** Types and source maps, which are half of the files and are never loaded. */
const UNUSED = /\.(d\.[cm]?ts|[cm]?[jt]s\.map)$/;
const root = resolve(import.meta.dirname, '..');
const output = join(root, 'build/image');

function emptyFolder(name) {
  const folder = join(output, name);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  return folder;
}

/** Leaves them alone if they were installed from the same lock file for the same processor. */
function stageDependencies(cpu) {
  const stamp = join(output, 'dependencies/installed-from');
  const hash = createHash('sha256').update(readFileSync(join(root, 'package-lock.json')));
  const wanted = `${cpu} ${hash.digest('hex')}`;
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === wanted) return;

  const folder = emptyFolder('dependencies');
  for (const name of ['package.json', 'package-lock.json', '.npmrc']) cpSync(join(root, name), join(folder, name));
  const platform = ['--os=linux', `--cpu=${cpu}`, '--libc=glibc'];
  const flags = ['--omit=dev', '--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund', '--loglevel=error'];
  const { status, error } = spawnSync('npm', ['ci', ...platform, ...flags], { cwd: folder, stdio: 'inherit' });
  if (status !== 0) throw new Error(`npm ci failed${error ? `: ${error.message}` : ''}`);
  // It is an optional dependency, so npm succeeds without it.
  const engine = `@duckdb/node-bindings-linux-${cpu}`;
  if (!existsSync(join(folder, 'node_modules', engine))) {
    throw new Error(`npm did not install ${engine}. Check that your registry has it, and that npm is 10.3 or later.`);
  }
  for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
    if (entry.isFile() && UNUSED.test(entry.name)) rmSync(join(entry.parentPath, entry.name));
  }
  writeFileSync(stamp, wanted);
}

function stagePackage() {
  const folder = emptyFolder('package');
  for (const name of ['package.json', 'LICENSE', 'bin', 'dist']) {
    cpSync(join(root, name), join(folder, name), { recursive: true, filter: (path) => !UNUSED.test(path) });
  }
  for (const name of readdirSync(folder, { recursive: true })) {
    const path = join(folder, name);
    chmodSync(path, statSync(path).isDirectory() || name === 'bin/nunatak.js' ? 0o755 : 0o644);
  }
  symlinkSync('nunatak.js', join(folder, 'bin/nunatak'));
}

try {
  const { arch = process.arch } = parseArgs({ options: { arch: { type: 'string' } } }).values;
  const cpu = NPM_CPUS.get(arch);
  if (!cpu) throw new Error(`--arch must be amd64 or arm64, not ${arch}`);
  for (const built of ['dist/services/cli/main.js', 'dist/console/index.html'])
    if (!existsSync(join(root, built))) throw new Error(`${built} is missing. Run: npm run build`);
  // In the image root owns the files, and another user reads them.
  process.umask(0o022);
  stageDependencies(cpu);
  stagePackage();
  emptyFolder('state');
  const platform = `linux/${cpu === 'x64' ? 'amd64' : cpu}`;
  console.log(`Staged. Next: docker build --platform ${platform} --file deploy/Dockerfile --tag IMAGE build/image`);
} catch (error) {
  console.error(`image:files: ${error.message}`);
  process.exitCode = 1;
}
