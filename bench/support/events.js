/** The rows of the Iceberg benchmarks: 16 columns of an event log. */

export const ACCOUNTS = 10_000_000;

/** One day's events, in the order of their accounts. */
export function eventsSql(day, rows) {
  const random = (salt, limit) => `(hash(id * 16 + ${salt}) % ${limit})::BIGINT`;
  const pick = (salt, ...values) => `['${values.join("', '")}'][1 + ${random(salt, values.length)}]`;
  return `SELECT
      id AS event_id,
      TIMESTAMPTZ '2024-01-01 00:00:00+00' + to_days(${day}) + to_microseconds(${random(0, 86_400e6)}) AS happened_at,
      (id - ${day * rows}) * ${ACCOUNTS} // ${rows} AS account_id,
      md5('session' || id // 3) AS session,
      ${pick(1, 'view', 'click', 'search', 'add_to_cart', 'purchase', 'refund')} AS kind,
      ${pick(2, 'AR', 'BR', 'CA', 'DE', 'FR', 'GB', 'IN', 'JP', 'NG', 'US')} AS country,
      ${pick(3, 'android', 'ios', 'linux', 'macos', 'windows')} AS platform,
      'https://shop.example.com/products/' || ${random(4, 1e6)} AS url,
      if(${random(5, 3)} = 0, NULL, 'campaign-' || ${random(6, 500)}) AS campaign,
      ${random(7, 1e6)}::INTEGER AS product_id,
      (1 + ${random(8, 9)})::INTEGER AS quantity,
      (${random(9, 1e7)} / 100)::DECIMAL(12, 2) AS amount,
      ${random(10, 1e9)} / 1e6 AS latency_ms,
      (${random(11, 1e6)} / 1e6)::FLOAT AS score,
      DATE '2015-01-01' + ${random(12, 3000)}::INTEGER AS signed_up_on,
      ${random(13, 2)} = 0 AS is_member
    FROM range(${day * rows}, ${(day + 1) * rows}) events(id)`;
}
