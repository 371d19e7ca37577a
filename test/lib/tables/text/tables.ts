import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll } from 'vitest';
import { startWarehouse, temporaryFolder } from '../../../support/warehouse.js';

export interface Case {
  /** One file's content, or those of a folder's files by their paths. */
  files: string | Uint8Array | Record<string, string | Uint8Array>;
  ending?: string;
  options?: Record<string, string>;
}

/** A warehouse in which each case is the table `t0`, `t1` and so on, until the end of the test file. */
export async function openCases(cases: readonly Case[], usualEnding: string) {
  const folder = temporaryFolder();
  const put = (path: string, content: string | Uint8Array) => {
    mkdirSync(dirname(join(folder.path, path)), { recursive: true });
    writeFileSync(join(folder.path, path), content);
  };
  const tableOption = cases.flatMap(({ files, ending = usualEnding, options = {} }, index) => {
    if (typeof files === 'string' || files instanceof Uint8Array) put(`t${index}.${ending}`, files);
    else for (const [path, content] of Object.entries(files)) put(`t${index}/${path}`, content);
    return Object.entries(options).map(([name, value]): [string, string] => [`t${index}.${name}`, value]);
  });
  const warehouse = await startWarehouse({ lake: folder.path, tableOption });
  afterAll(() => warehouse.stop().then(folder.remove));
  return {
    ...warehouse,
    put,
    path: folder.path,
    /** Its columns as `name TYPE, ...`, and then its rows. */
    async read(wanted: Case) {
      const { columns, rows } = await warehouse.query(`FROM t${cases.indexOf(wanted)}`);
      return [columns.map(({ name, type }) => `${name} ${type}`).join(', '), ...rows];
    },
  };
}

/** A case that gives these columns and rows, or an error that matches. */
export type Row = [what: string, given: Case | Case['files'], expected: unknown[] | RegExp];

export function withCases(rows: readonly Row[]) {
  return rows.map(([what, given, expected]) => {
    const isCase = typeof given === 'object' && 'files' in given;
    return { what, given: (isCase ? given : { files: given }) as Case, expected };
  });
}
