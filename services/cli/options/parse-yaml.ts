import { type ErrorCode, LineCounter, parseDocument } from 'yaml';

/** The library's words for these faults never quote the text, which may be a secret. */
const PLAIN_FAULTS: readonly ErrorCode[] = [
  'BAD_INDENT',
  'BLOCK_AS_IMPLICIT_KEY',
  'DUPLICATE_KEY',
  'MISSING_CHAR',
  'MULTILINE_IMPLICIT_KEY',
  'TAB_AS_INDENT',
];
const ADVICE = 'Put a value that has special characters in single quotes.';

/** Every value stays text, to be read as a flag's own would be: `010` is not 8, and a table may be called `2024`. */
export function parseYaml(source: string): unknown {
  const lineCounter = new LineCounter();
  // YAML ends a line at a lone carriage return too, and the parser does not.
  const document = parseDocument(source.replace(/\r\n?/g, '\n'), {
    schema: 'failsafe',
    stringKeys: true,
    prettyErrors: false,
    lineCounter,
  });
  // A password that begins with `!` would be taken for a tag, and lost with only a warning.
  const [fault] = [...document.errors, ...document.warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED')];
  if (fault) {
    const { line, col } = lineCounter.linePos(fault.pos[0]);
    const where = `at line ${line}, column ${col}`;
    if (fault.code === 'MULTIPLE_DOCS') throw new Error(`expected one YAML document, and another begins ${where}`);
    throw new Error(
      PLAIN_FAULTS.includes(fault.code) ? `${fault.message} ${where}` : `invalid YAML ${where}. ${ADVICE}`,
    );
  }
  try {
    return document.toJS();
  } catch {
    throw new Error(`a YAML alias (*) has no anchor, or repeats too much. ${ADVICE}`);
  }
}
