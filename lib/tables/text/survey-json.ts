import { messageOf } from '../../errors.js';
import { LIMITS } from '../../limits.js';
import { foldName } from '../../sql/quote.js';
import { ColumnProfile } from './column-profile.js';
import { LineFault, shown } from './faults.js';
import { numberText, parseJson } from './json-numbers.js';
import { isName, JsonShape } from './json-shape.js';
import { JSON_ARRAY, JSON_LINES, type JsonRecord } from './json-syntax.js';
import { readingsFor } from './readings.js';
import { recordsOf } from './records.js';
import { RowMarks, type Survey, type SurveyedColumn, type SurveyRequest } from './survey.js';
import { lookAhead } from './text-stream.js';

interface Key extends SurveyedColumn {
  /** The type that it must have. */
  readonly type: string | undefined;
  nested?: JsonShape;
}

/** Nothing for a file that has no object. */
export async function surveyJson(texts: AsyncIterable<string>, request: SurveyRequest): Promise<Survey | undefined> {
  let characters = 0;
  const { first, all } = await lookAhead(
    texts,
    (text) => /\S/.test(text) || (characters += text.length) > LIMITS.textRowCharacters,
  );
  const head = first.join('');
  const isArray = head.trimStart().startsWith('[');
  const beginning = { start: head.startsWith('\ufeff') ? 1 : 0, line: 1 };
  const [keys, marks] = [new JsonKeys(request), new RowMarks()];
  let [isRegular, previous]: [boolean, JsonRecord?] = [!isArray];
  for await (const records of recordsOf(all, isArray ? JSON_ARRAY : JSON_LINES, request.signal, beginning)) {
    for (const record of records) {
      if (isArray) checkPunctuation(record, previous);
      else isRegular &&= record.isObject && record.piece.text[record.start] === '{' && endsPlainly(record);
      previous = record;
      if (!record.isObject) continue;
      const { value, isRounded } = parseObject(record);
      isRegular &&= !isRounded;
      keys.add(value as object, record.line);
      marks.add(record);
    }
  }
  if (isArray && previous?.isObject)
    throw new LineFault(previous.line, 'ends an array that is never closed. The file may be cut short.');
  const counted = marks.finish();
  if (counted.rows === 0) return undefined;
  const whole = isRegular ? { hasHeader: false } : undefined;
  return { ...counted, syntax: { kind: 'json', isArray }, columns: keys.columns, isRegular, whole };
}

function endsPlainly({ piece, start, end, text }: JsonRecord): boolean {
  return /^\r?\n?$/.test(piece.text.slice(start + text.length, end));
}

function checkPunctuation({ text, isObject, line, piece, end }: JsonRecord, previous: JsonRecord | undefined): void {
  const isLast = piece.isLast && end === piece.text.length;
  const expected = previous ? (isLast ? ']' : ',') : isLast ? '[]' : '[';
  if (isObject ? !previous?.isObject : text.replace(/\s+/g, '') === expected) return;
  throw new LineFault(
    line,
    `has ${shown(text.trim())} in place of "${expected}". The file must be one whole array of objects.`,
  );
}

function parseObject({ text, line }: JsonRecord): ReturnType<typeof parseJson> {
  let parsed;
  try {
    parsed = parseJson(text);
  } catch (error) {
    const advice =
      'The file must have one object on each line, or be one array of objects. For another kind, set the table option format.';
    throw new LineFault(line, `is not JSON: ${messageOf(error).slice(0, 200)}. ${advice}`);
  }
  if (!text.startsWith('{')) throw new LineFault(line, `has ${shown(text)}, and a row must be a JSON object`);
  return parsed;
}

/** The keys of a file's objects, which are its columns. */
class JsonKeys {
  private readonly keys = new Map<string, Key>();
  private readonly spellings = new Map<string, string>();

  constructor(private readonly request: SurveyRequest) {}

  get columns(): SurveyedColumn[] {
    return [...this.keys.values()];
  }

  add(object: object, line: number): void {
    for (const [name, value] of Object.entries(object)) {
      if (value !== null) this.addValue(this.keys.get(name) ?? this.newKey(name, line), value, line);
      else if (!this.keys.has(name)) this.newKey(name, line);
    }
  }

  private addValue(key: Key, value: unknown, line: number): void {
    const { profile, type } = key;
    const number = numberText(value);
    if (number !== undefined) profile.add(number, line, type ? undefined : 'number');
    else if (typeof value === 'boolean') profile.add(`${value}`, line, 'boolean');
    else if (typeof value !== 'string') {
      if (type) profile.add(Array.isArray(value) ? '[...]' : '{...}', line);
      else (key.nested ??= new JsonShape()).add(value);
    } else if (value === this.request.options.nullText) return;
    else if (type) profile.addText(value, line);
    else profile.add(value, line, 'time');
  }

  private newKey(name: string, line: number): Key {
    const { options } = this.request;
    const other = this.spellings.get(foldName(name));
    if (!isName(name)) throw new LineFault(line, `has the key ${shown(name)}, which cannot be a column's name`);
    if (other !== undefined)
      throw new LineFault(
        line,
        `has the key ${shown(name)}, and the file also has ${shown(other)}. Columns must differ by more than case.`,
      );
    if (this.keys.size >= LIMITS.textColumns)
      throw new LineFault(line, `brings the file to more than ${LIMITS.textColumns} keys`);
    const type = this.request.typeOf(name);
    const profile = new ColumnProfile(readingsFor(options, { separator: '.', type }));
    const key = { name, position: this.keys.size, profile, type };
    this.keys.set(name, key);
    this.spellings.set(foldName(name), name);
    return key;
  }
}
