/**
 * What a table of events comes to, in any order of its rows: their count, the sum of their ids, each column's NULLs and bytes of
 * text, and every value of a sample. Decoding every value would time JavaScript, and not the transfer.
 */
import { DataType } from 'apache-arrow';

const SAMPLE_EVERY = 4999;

/** How DuckDB gives what Arrow's getters do. */
const AS_IN_ARROW = [
  [/^DATE/, (name) => `epoch_ms(${name})`],
  [/^TIMESTAMP/, (name) => `epoch_us(${name})`],
  [/^DECIMAL/, (name) => `(${name} * 100)::BIGINT`],
];

export async function expectedDigest(duckDb, table) {
  const columns = await duckDb(`DESCRIBE ${table}`);
  const values = columns.map(([name, type]) => AS_IN_ARROW.find(([kind]) => kind.test(type))?.[1](name) ?? name);
  const sample = await duckDb(`SELECT ${values} FROM ${table} WHERE event_id % ${SAMPLE_EVERY} = 0`);
  const ofColumns = columns.flatMap(([name, type]) => [
    `count(*) - count(${name})`,
    type === 'VARCHAR' ? `sum(strlen(${name}))` : '0',
  ]);
  const [totals] = await duckDb(`SELECT count(*), sum(event_id), ${ofColumns} FROM ${table}`);
  return digestOf(totals, sample);
}

export async function readDigest(batches) {
  const [totals, sample] = [[], []];
  let bytes = 0;
  for await (const batch of batches) {
    const columns = batch.data.children;
    // The ids are small, so the low words hold them.
    const { buffer, byteOffset } = columns[0].values;
    const ids = new Uint32Array(buffer, byteOffset, 2 * batch.numRows);
    let idSum = 0;
    for (let row = 0; row < batch.numRows; row++) {
      idSum += ids[2 * row];
      if (ids[2 * row] % SAMPLE_EVERY === 0) sample.push(columns.map((_, at) => valueOf(batch.getChildAt(at), row)));
    }
    const ofColumns = columns.flatMap(({ type, nullCount, valueOffsets, length }) => [
      nullCount,
      DataType.isUtf8(type) ? valueOffsets[length] - valueOffsets[0] : 0,
    ]);
    [batch.numRows, idSum, ...ofColumns].forEach((amount, at) => (totals[at] = (totals[at] ?? 0) + amount));
    bytes += batch.data.byteLength;
  }
  return { digest: digestOf(totals, sample), bytes };
}

/** The getter would round a timestamp. */
function valueOf(vector, row) {
  return DataType.isTimestamp(vector.type) ? vector.data[0].values[row] : vector.get(row);
}

function digestOf(totals, sample) {
  return [totals.join(), ...sample.map((row) => row.map(String).join()).sort()].join('\n');
}
