/** In two's complement, cut to `size`. Without a size, in as few bytes as will do. */
export function bigEndian(value: bigint, size = bytesNeeded(value)): Buffer {
  const digits = BigInt.asUintN(8 * size, value).toString(16);
  return Buffer.from(digits.padStart(2 * size, '0'), 'hex');
}

/** The reverse of `bigEndian`, for one byte or more. */
export function fromBigEndian(buffer: Buffer, start = 0, end = buffer.length): bigint {
  if (end - start <= 6) return BigInt(buffer.readIntBE(start, end - start));
  return BigInt.asIntN(8 * (end - start), BigInt(`0x${buffer.toString('hex', start, end)}`));
}

function bytesNeeded(value: bigint): number {
  let size = 1;
  while (BigInt.asIntN(8 * size, value) !== value) size++;
  return size;
}
