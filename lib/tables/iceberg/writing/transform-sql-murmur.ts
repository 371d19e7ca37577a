/**
 * MurmurHash3, the 32-bit variant for x86 with the seed 0, as DuckDB expressions. DuckDB's arithmetic never wraps, so a word is
 * held in a UBIGINT, where the product of two fits, and is masked after each step.
 */

const MASK = word(0xffffffff);

function word(value: number): string {
  return `CAST(${value} AS UBIGINT)`;
}

/** Evaluates `value` once, however often `body` uses it. */
export function withValue(name: string, value: string, body: string): string {
  return `list_transform([${value}], lambda ${name}: ${body})[1]`;
}

function times(value: string, factor: number): string {
  return `((${value} * ${word(factor)}) & ${MASK})`;
}

/** The product holds the word twice, side by side, so any 32 bits of it are a rotation. */
function rotate(value: string, bits: number): string {
  return `(((${value} * ${word(2 ** 32 + 1)}) >> ${word(32 - bits)}) & ${MASK})`;
}

function scramble(block: string): string {
  return times(rotate(times(block, 0xcc9e2d51), 15), 0x1b873593);
}

function mix(hash: string, scrambled: string): string {
  return `((${rotate(`xor(${hash}, ${scrambled})`, 13)} * ${word(5)} + ${word(0xe6546b64)}) & ${MASK})`;
}

function finish(hash: string, length: string): string {
  const fold = (value: string, bits: number): string => withValue('h', value, `xor(h, h >> ${word(bits)})`);
  return fold(times(fold(times(fold(`xor(${hash}, ${length})`, 16), 0x85ebca6b), 13), 0xc2b2ae35), 16);
}

/** Of a BIGINT's eight bytes, the lowest first. */
export function murmurOfLongSql(long: string): string {
  const half = (bits: string): string => scramble(`CAST(${bits} & 4294967295 AS UBIGINT)`);
  return finish(mix(mix(word(0), half(long)), half(`(${long} >> 32)`)), word(8));
}

/** Of a BLOB. The bytes after its last whole block are filled up with zeros, which scramble to zero if there are none. */
export function murmurOfBytesSql(blob: string): string {
  const bigEndian = 'CAST(CAST(CAST(padded[4 * i + 1 : 4 * i + 4] AS BIT) AS UINTEGER) AS UBIGINT)';
  const bytes = [0, 8, 16, 24].map((at) => `(((b >> ${word(at)}) & ${word(255)}) << ${word(24 - at)})`);
  const length = '(octet_length(padded) - 4)';
  const read = `list_transform(range(${length} // 4 + 1), lambda i: ${bigEndian})`;
  const blocks = `list_transform(${read}, lambda b: ${scramble(`(${bytes.join(' | ')})`)})`;
  const body = `list_reduce(blocks[:-2], lambda sofar, block: ${mix('sofar', 'block')}, ${word(0)})`;
  const hash = withValue('blocks', blocks, `xor(${body}, blocks[-1])`);
  return withValue('padded', `${blob} || unhex('00000000')`, finish(hash, `CAST(${length} AS UBIGINT)`));
}
