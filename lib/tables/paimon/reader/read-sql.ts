/** Makes one SELECT of a `PaimonRead`. Units that are read alike form a batch, and files that need no merge are bare scans. */
import { present } from '../../../basics/collections.js';
import { FILLER } from '../../../sql/print-plan.js';
import { quoteName, quoteText } from '../../../sql/quote.js';
import { groupInOrder, type OutputColumn, readFilesSql, ROW_NUMBER } from '../../../sql/read-files.js';
import { parseValue } from '../../bounds.js';
import { ANY_ROW, decodePredicate, mapTests, type TablePredicate } from '../../predicate.js';
import { liveRowsSql } from '../../reading/deleted-rows.js';
import type { TaskFiles } from '../../reading/task-files.js';
import { sqlType } from '../metadata/types.js';
import type { BranchRead, KeySlice, PaimonRead, UnitRead } from '../paimon-read.js';
import { FILE, isAddition, mergeSql, UNIT } from './merge-sql.js';
import { KIND, RowReader, SEQUENCE_NUMBER, type Source } from './row-reader.js';

/** The table's order is kept only while that makes few batches. */
const MOST_ORDERED_BATCHES = 8;

interface Batch {
  readonly read: BranchRead;
  readonly units: readonly [UnitRead, ...UnitRead[]];
  readonly columns: readonly OutputColumn[];
  readonly predicate: TablePredicate;
  readonly files: TaskFiles;
}

type Tagged = Source & { readonly unit: number; readonly age: number };

const TAGS = [
  { name: UNIT, valueOf: ({ unit }: Tagged): number => unit },
  { name: FILE, valueOf: ({ age }: Tagged): number => age },
] as const;

export async function paimonReadSql(
  { branches, predicate: encoded }: PaimonRead,
  columns: readonly OutputColumn[],
  files: TaskFiles,
): Promise<string> {
  const predicate = decodePredicate(encoded);
  const arms = branches.flatMap((read) =>
    groupInOrder(read.units, batchOf, MOST_ORDERED_BATCHES).map((units) => {
      const sqlOf = { file: filesSql, versions: versionsSql, columns: columnFilesSql }[units[0].kind];
      return sqlOf({ read, units, columns, predicate, files });
    }),
  );
  return (await Promise.all(arms)).filter(Boolean).join(' UNION ALL ') || readFilesSql({ columns, groups: [] });
}

function batchOf(unit: UnitRead): unknown {
  const { kind, files, rows, slice } = unit;
  if (kind === 'file') return `${Boolean(files[0]?.vector)} ${files[0]?.mayRetract}`;
  return (rows ?? slice) ? unit : kind;
}

function sourcesOf(units: readonly UnitRead[]): Tagged[] {
  return units.flatMap(({ files, partition }, unit) => files.map((file, age) => ({ file, partition, unit, age })));
}

async function filesSql({ read, units, columns, predicate, files }: Batch): Promise<string> {
  const sources = units.map(({ files: [file], partition, rows }) => ({
    file: present(file, 'a file'),
    partition,
    rows,
  }));
  const { mayRetract, vector } = present(sources[0], 'a file').file;
  const reader = new RowReader(files, read, read.columns.slice(0, columns.length), mayRetract ? [KIND] : []);
  const from = await reader.from(sources, { predicate, mayProbe: true });
  if (!from) return '';
  if (mayRetract ?? vector) return liveRowsSql(mayRetract ? `${from} WHERE ${isAddition(KIND.name)}` : from, columns);
  const list = columns.map(({ name }, index) => `c${index} AS ${quoteName(name)}`);
  return `SELECT ${list.join(', ') || `true AS ${FILLER}`} FROM ${from}`;
}

/** Before the merge only the key may be tested, as that keeps or drops all of a key's versions together. */
async function versionsSql({ read, units, columns, predicate, files }: Batch): Promise<string> {
  const { slice } = units[0];
  const known = [...read.keys, ...read.partitionKeys];
  const onKeys = mapTests(predicate, (test) => (known.includes(test.column) ? test : { kind: 'unknown' }));
  const { tests, conditions } = slice ? sliceFilter(read, slice) : { tests: [], conditions: [] };
  const reader = new RowReader(files, read, read.columns, [KIND, SEQUENCE_NUMBER]);
  const filter = { predicate: { kind: 'and', operands: [onKeys, ...tests] }, mayProbe: false } as const;
  const from = await reader.from(sourcesOf(units), filter, TAGS);
  return from && liveRowsSql(`(${mergeSql(read, from, conditions)})`, columns);
}

function sliceFilter(
  read: BranchRead,
  { from, to, first, last }: KeySlice,
): { tests: TablePredicate[]; conditions: string[] } {
  const indexes = read.keys.map((key) => read.columns.findIndex(({ position }) => position === key));
  const { position: column, field } = present(read.columns[indexes[0] ?? -1], 'a key');
  const type = sqlType(field);
  const compare = (order: '>=' | '<', text?: string): string[] =>
    text === undefined ? [] : [`c${indexes[0]} ${order} CAST(${quoteText(text)} AS ${type})`];
  const test = (order: '>=' | '<', text?: string): TablePredicate[] => {
    const value = text === undefined ? undefined : parseValue(type, text);
    return value === undefined ? [] : [{ kind: 'compare', column, order, value }];
  };
  const hash = `hash(${indexes.map((index) => `c${index}`).join(', ')})`;
  const edges = [
    first.skipped > 0 && [...compare('>=', first.end), `${hash} % ${first.shares} >= ${first.skipped}`],
    last.taken < last.shares && [...compare('<', last.start), `${hash} % ${last.shares} < ${last.taken}`],
  ].flatMap((either) => (either ? [`(${either.join(' OR ')})`] : []));
  return {
    tests: [...test('>=', from), ...test('<', to)],
    conditions: [...compare('>=', from), ...compare('<', to), ...edges],
  };
}

/** Each column comes from one file of its unit, and is NULL in the rows of the others. No row is skipped in just one file. */
async function columnFilesSql({ read, units, columns, files }: Batch): Promise<string> {
  const reader = new RowReader(files, read, read.columns.slice(0, columns.length), []);
  const place = { name: 'place', valueOf: (): number => 0, sql: (): string => ROW_NUMBER };
  const from = await reader.from(sourcesOf(units), { predicate: ANY_ROW, mayProbe: false }, [TAGS[0], place]);
  const { rows } = units[0];
  const where = rows ? ` WHERE place >= ${rows[0]} AND place < ${rows[1]}` : '';
  const list = columns.map((_, index) => `any_value(c${index}) AS c${index}`);
  return from && liveRowsSql(`(SELECT ${list.join(', ')} FROM ${from}${where} GROUP BY ${UNIT}, place)`, columns);
}
