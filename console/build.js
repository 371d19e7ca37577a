/** Bundles the console into dist/console, with the licences of the libraries that it holds. */
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { build } from 'esbuild';

const root = resolve(import.meta.dirname, '..');
const output = join(root, 'dist/console');

function noticeOf(folder) {
  const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  if (!licence) throw new Error(`${name} has no licence file, so it cannot be bundled`);
  return `${name} ${version}\n\n${readFileSync(join(folder, licence), 'utf8').trim()}\n`;
}

rmSync(output, { recursive: true, force: true });
const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: { script: 'console/main.tsx', style: 'console/styles/index.css', icon: 'console/icon.svg' },
  entryNames: '[name]-[hash]',
  outdir: join(output, 'assets'),
  loader: { '.svg': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2023',
  metafile: true,
  logLevel: 'warning',
});

const assets = Object.keys(metafile.outputs).map((path) => basename(path));
const page = readFileSync(join(root, 'console/index.html'), 'utf8').replace(
  /\{\{(script|style|icon)\}\}/g,
  (_, name) => `console/assets/${assets.find((asset) => asset.startsWith(`${name}-`))}`,
);
writeFileSync(join(output, 'index.html'), page);

const folders = Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
// Dagre is published with its graph library already bundled in.
const libraries = new Set([...folders, 'node_modules/@dagrejs/graphlib']);
const notices = [...libraries].sort().map((folder) => noticeOf(resolve(root, folder)));
writeFileSync(join(output, 'licences.txt'), notices.join(`\n${'-'.repeat(80)}\n\n`));
