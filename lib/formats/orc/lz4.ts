/** LZ4's block format. Its libraries are native addons, or check no bounds. */

const LEAST_MATCH = 4;
/** Copying by hand is faster than a call, up to this length. */
const SHORT_BYTES = 24;

let output = new Uint8Array();

/** The bytes are overwritten by the next call. */
export function unpackLz4(packed: Uint8Array, most: number): Uint8Array {
  if (output.length < most) output = new Uint8Array(most);
  const bytes = output;
  let [from, to] = [0, 0];
  const lengthFrom = (nibble: number): number => {
    let length = nibble;
    for (let more = nibble === 15 ? 255 : 0; more === 255; length += more) more = packed[from++] ?? 0;
    return length;
  };
  while (from < packed.length) {
    const token = packed[from++] ?? 0;
    const literals = lengthFrom(token >> 4);
    if (from + literals > packed.length || to + literals > most) throw new Error('its literals overrun it');
    if (literals > SHORT_BYTES) bytes.set(packed.subarray(from, from + literals), to);
    else for (let at = 0; at < literals; at++) bytes[to + at] = packed[from + at] ?? 0;
    to += literals;
    if ((from += literals) === packed.length) break;
    const distance = (packed[from++] ?? 0) | ((packed[from++] ?? 0) << 8);
    const end = to + lengthFrom(token & 15) + LEAST_MATCH;
    if (from > packed.length || distance === 0 || distance > to || end > most) throw new Error('a match overruns it');
    for (; to < end; to++) bytes[to] = bytes[to - distance] ?? 0;
  }
  return bytes.subarray(0, to);
}
