/** The 32-bit variant for x86. */
export function murmur3(bytes: Buffer, seed = 0): number {
  const rotate = (word: number, bits: number): number => (word << bits) | (word >>> (32 - bits));
  const scramble = (word: number): number => Math.imul(rotate(Math.imul(word, 0xcc9e2d51), 15), 0x1b873593);
  const tail = bytes.length % 4;
  let hash = seed;
  for (let at = 0; at < bytes.length - tail; at += 4) {
    hash = (Math.imul(rotate(hash ^ scramble(bytes.readInt32LE(at)), 13), 5) + 0xe6546b64) | 0;
  }
  if (tail > 0) hash ^= scramble(bytes.readUIntLE(bytes.length - tail, tail));
  hash ^= bytes.length;
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}
