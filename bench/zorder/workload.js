/** A table whose three filtered columns are independent of each other and of the order of loading, and queries of it. */

const [CUSTOMERS, PRODUCTS, SECONDS] = [1_000_000, 100_000, 365 * 86_400];
const START = "TIMESTAMP '2025-01-01'";
/** The share of the rows that one filter keeps. */
const NARROW = 0.005;

const uniform = (salt) => `(hash(hash(i) // 2 + ${salt}) % 1000003 / 1000003)`;

/** Each filtered column, as a rising function of a number from 0 to 1. Customers are skewed: an eighth of them has half the rows. */
const COLUMNS = {
  customer_id: (u) => `CAST(${CUSTOMERS} * pow(${u}, 3) AS BIGINT)`,
  product: (u) => `printf('P-%06d', CAST(${PRODUCTS} * (${u}) AS INTEGER))`,
  shipped_at: (u) => `${START} + to_seconds(CAST(${SECONDS} * (${u}) AS BIGINT))`,
};
const NAMES = Object.keys(COLUMNS);

export function ordersSql(from, to) {
  const filtered = NAMES.map((name, at) => `${COLUMNS[name](uniform(at))} AS ${name}`);
  return `
    SELECT i AS order_id, ${filtered.join(', ')},
      CAST(1000 * ${uniform(3)} AS DECIMAL(9, 2)) AS amount, CAST(1 + 20 * ${uniform(4)} AS INTEGER) AS quantity,
      CAST(hash(i) >> 16 AS BIGINT) AS session_id, ['web', 'app', 'shop', 'phone'][1 + CAST(floor(4 * ${uniform(5)}) AS INTEGER)] AS channel
    FROM range(${from}, ${to}) r(i)`;
}

/** Every other one filters on two columns. Another `offset` gives the same habits with other values. */
export function queries(count, offset) {
  return Array.from({ length: count }, (_, index) => {
    const filters = Array.from({ length: 1 + (index % 2) }, (_, place) => {
      const name = NAMES[((index >> 1) + place) % NAMES.length];
      const from = 0.02 + 0.95 * (((offset + 2 * index + place) * 0.618034) % 1);
      return `${name} BETWEEN ${COLUMNS[name](from.toFixed(4))} AND ${COLUMNS[name]((from + NARROW).toFixed(4))}`;
    });
    const measures = 'count(*), sum(amount * quantity), count(DISTINCT customer_id), count(DISTINCT session_id)';
    return `SELECT channel, ${measures} FROM orders WHERE ${filters.join(' AND ')} GROUP BY channel`;
  });
}
