import { firstIndex, present } from '../../basics/collections.js';
import { groupInOrder } from '../../sql/read-files.js';
import { isRemote } from '../../storage/locations.js';
import type { FileLayout, PlainFile } from '../files/files-read.js';
import type { DataFile, FileShare, ReadRequest } from '../table.js';
import type { Survey } from './survey.js';
import type { TextRead, TextReader, TextShare } from './text-read.js';

/** What DuckDB allows a row unless it is told more. Files below it can share one scan. */
const USUAL_ROW_BYTES = 2_000_000;

export interface TextFile extends Pick<TextReader, 'isGzipped' | 'encoding' | 'keys'> {
  readonly survey: Survey;
}

export function describeTextRead({ columns, files }: ReadRequest, textOf: (file: DataFile) => TextFile): TextRead {
  const layouts = new Map<FileLayout, number>();
  const parts = (files as readonly FileShare<PlainFile>[]).map((share) => {
    const { layout } = share.file;
    layouts.set(layout, layouts.get(layout) ?? layouts.size);
    const part = partOf(share, textOf(share.file));
    return { ...part, layout, key: `${layouts.get(layout)} ${JSON.stringify(part.reader)}` };
  });
  return {
    kind: 'text',
    groups: groupInOrder(parts, ({ key }) => key).map((group) => {
      const [{ layout, reader }] = group;
      const select = columns.map((column) => present(layout.select[column], 'a column'));
      return {
        width: layout.width,
        constants: layout.constants,
        select,
        reader,
        files: group.map(({ share }) => share),
      };
    }),
  };
}

function partOf(
  { file: { location, size, version, values }, rows }: FileShare<PlainFile>,
  { survey, isGzipped, encoding, keys }: TextFile,
): { reader: TextReader; share: TextShare } {
  const { marks, syntax, whole } = survey;
  const [from, to] = rows ?? [0, survey.rows];
  const first = present(marks[firstIndex(marks.length, (at) => (marks[at]?.row ?? 0) > from) - 1], 'a mark');
  const last = present(marks[firstIndex(marks.length, (at) => (marks[at]?.row ?? 0) >= to)], 'a mark');
  const isInPlace = whole && to - from === survey.rows && !isRemote(location) && !isGzipped && encoding === 'utf-8';
  // A character has up to three bytes, and a row that is written anew has quotes around each field.
  const longest = 3 * (survey.longestRow + (syntax.kind === 'csv' ? syntax.dialect.width : 0));
  return {
    reader: {
      syntax,
      way: isInPlace ? 'inPlace' : survey.isRegular ? 'copied' : 'rewritten',
      hasHeader: Boolean(isInPlace && whole.hasHeader),
      rowBytes: Math.max(USUAL_ROW_BYTES, longest),
      keys: syntax.kind === 'json' ? keys : [],
      isGzipped,
      encoding,
    },
    share: {
      ...{ location, size, version, values },
      text: [first.offset, last.offset],
      rows: from === first.row && to === last.row ? undefined : [from - first.row, to - first.row],
      storedBytes: Math.round((size * (to - from)) / survey.rows),
    },
  };
}
