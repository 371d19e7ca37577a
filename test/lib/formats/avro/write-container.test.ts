import { Readable } from 'node:stream';
import avro from 'avsc';
import { expect, test } from 'vitest';
import { Cursor } from '../../../../lib/formats/avro/cursor.js';
import { encoderOf, Output } from '../../../../lib/formats/avro/encoders.js';
import { parseAvroSchema } from '../../../../lib/formats/avro/schema.js';
import { writeContainer } from '../../../../lib/formats/avro/write-container.js';
import { field, list, optional, record } from '../../../support/iceberg/avro.js';

test('another library reads a file of several blocks', async () => {
  const types = ['long', 'boolean', 'float', 'double', list(9, 'string'), { type: 'fixed', name: 'two', size: 2 }];
  const schema = record('row', [...types.map((type, at) => field(at, `f${at}`, type)), optional(8, 'maybe', 'int')]);
  const rows = Array.from({ length: 3000 }, (_, at) => ({
    ...{ f0: (at - 1500) * 2 ** 20, f1: at % 2 === 0, f2: at / 4, f3: -at / 7 },
    ...{ f4: Array(at % 3).fill('é😀'), f5: Buffer.of(at % 256, 1), maybe: at % 5 ? -at : null },
  }));
  const [encode, output] = [encoderOf(parseAvroSchema(JSON.stringify(schema))), new Output()];
  const file = await writeContainer(
    schema,
    {},
    rows.map((row) => (encode(output, row), output.take())),
  );
  const read = [];
  for await (const row of Readable.from([file]).pipe(new avro.streams.BlockDecoder())) read.push({ ...row });
  expect(read).toEqual(rows);
});

test('longs are exact, and one that does not fit is refused', () => {
  const output = new Output();
  for (const value of [2n ** 63n - 1n, -(2n ** 63n), 2n ** 53n + 1n, -1n]) {
    output.integer(value);
    expect(new Cursor(output.take()).bigint()).toBe(value);
  }
  expect(() => output.integer(2n ** 63n)).toThrow('64 bits');
});
