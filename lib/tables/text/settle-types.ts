/** Chooses one reading for each column, from what was found in all of a table's files. */
import { groupBy, present } from '../../basics/collections.js';
import type { NunatakError } from '../../errors.js';
import { foldName } from '../../sql/quote.js';
import type { Candidate, Sighting } from './column-profile.js';
import { LineFault } from './faults.js';
import { JsonShape } from './json-shape.js';
import { DOUBTFUL, isReadable, type Reading, TELLING } from './reading.js';
import type { SurveyedColumn } from './survey.js';

type FoundColumn = SurveyedColumn & { readonly location: string };

export interface SettledColumn {
  readonly name: string;
  readonly type: string;
  /** What DuckDB's reader is asked for. */
  readonly storedType: string;
  /** Absent when the stored value is the column's. */
  readonly choice?: Pick<Candidate, 'reading' | 'verdict'>;
}

interface Shared {
  readonly reading: Reading;
  readonly verdict: number;
  readonly doubt?: { readonly location: string; readonly sighting: Sighting };
}

/** By the columns' folded names, in the order in which they first appear. */
export function settleTypes(
  found: readonly FoundColumn[],
  typeOf: (column: string) => string | undefined,
): Map<string, SettledColumn> {
  const columns = [...groupBy(found, ({ name }) => foldName(name))].map(([key, same]) => {
    const filled = same.filter(({ profile }) => profile.first);
    return { key, same, filled, shared: sharedReadings(filled) };
  });
  const telling = columns.flatMap(({ shared }) => shared.filter(({ verdict }) => verdict & TELLING));
  const conventions = new Set(telling.map(({ reading }) => reading.convention?.own));
  return new Map(
    columns.map(({ key, same, filled, shared }): [string, SettledColumn] => {
      const { name } = present(same[0], 'a column');
      const declared = typeOf(name);
      if (same.some(({ nested }) => nested)) {
        const shape = new JsonShape();
        for (const { nested } of same) if (nested) shape.merge(nested);
        const [type, storedType] =
          filled.length > 0 ? ['VARCHAR', 'JSON'] : [shape.typeWith('VARCHAR'), shape.typeWith('JSON')];
        return [key, { name, type, storedType }];
      }
      const choice = choose(name, shared, conventions, declared);
      if (!choice && filled.length > 0 && (declared ?? 'VARCHAR') !== 'VARCHAR') throw misfit(filled, `${declared}`);
      const type = choice?.reading.typeFor(choice.verdict) ?? declared ?? 'VARCHAR';
      return [key, { name, type, storedType: 'VARCHAR', choice }];
    }),
  );
}

/** Those that every value in every file allows. */
function sharedReadings(filled: readonly FoundColumn[]): Shared[] {
  return (filled[0]?.profile.candidates ?? []).flatMap(({ reading }) => {
    let [verdict, doubt]: [number, Shared['doubt']?] = [0];
    for (const { location, profile } of filled) {
      const own = profile.candidates.find((it) => it.reading.id === reading.id);
      if (!own) return [];
      verdict |= own.verdict;
      doubt ??= own.firstDoubt && { location, sighting: own.firstDoubt };
    }
    return isReadable(verdict) ? [{ reading, verdict, doubt }] : [];
  });
}

/** A doubt is settled by another value of the column, or else by the other columns if they agree. */
function choose(
  name: string,
  shared: readonly Shared[],
  conventions: ReadonlySet<string | undefined>,
  declared: string | undefined,
): Shared | undefined {
  const isOnly = (one?: string, other?: string): boolean => conventions.has(one) && !conventions.has(other);
  const chosen = shared.find(
    ({ verdict, reading: { convention } }) =>
      !(verdict & DOUBTFUL) || verdict & TELLING || (convention && isOnly(convention.own, convention.rival)),
  );
  const open = shared.find(({ reading: { convention: it } }) => declared ?? (!it || !isOnly(it.rival, it.own)));
  if (chosen ?? !open?.doubt) return chosen;
  const { location, sighting } = open.doubt;
  const asText = declared ? '' : `, or types to ${JSON.stringify(`${name} VARCHAR`)} to keep it as text`;
  throw new LineFault(sighting.line, `has ${sighting.value} in ${name}, ${open.reading.doubt}${asText}.`).in(location);
}

function misfit(filled: readonly FoundColumn[], type: string): NunatakError {
  const worst = filled.find(({ profile }) => profile.misfit);
  const { name, location, profile } = worst ?? present(filled.at(-1), 'a file');
  const { line, value } = present(profile.misfit ?? profile.first, 'a value');
  const why = worst ? `which the type ${type} cannot hold as it is` : `which other files spell another way`;
  const option = /^(DATE|TIMESTAMP)/.test(type) ? 'dateFormat or timestampFormat' : 'decimalSeparator';
  const spelling = /^(BOOLEAN|UUID|TIME)$/.test(type) ? '' : `, or ${option} if it is spelled another way`;
  const advice = `Mend the value, or set the table option nullText if it stands for NULL${spelling}.`;
  return new LineFault(line, `has ${value} in ${name}, ${why}. ${advice}`).in(location);
}
