/** The only place where text becomes SQL. */

export function quoteName(...path: string[]): string {
  return path.map((name) => `"${name.replaceAll('"', '""')}"`).join('.');
}

export function quoteText(text: string): string {
  const quoted = `'${text.replaceAll("'", "''")}'`;
  // A statement reaches DuckDB as a C string, which a NUL would end.
  return text.includes('\0') ? `(${quoted.replaceAll('\0', "' || chr(0) || '")})` : quoted;
}

export function quoteList(texts: readonly (string | null)[]): string {
  return `[${texts.map((text) => (text === null ? 'NULL' : quoteText(text))).join(', ')}]`;
}

/** DuckDB treats every path as a glob. */
export function escapeGlob(path: string): string {
  return path.replace(/[*?[]/g, '[$&]');
}

/** Names are equal in DuckDB when they differ only in the case of ASCII letters. */
export function foldName(name: string): string {
  return name.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}
