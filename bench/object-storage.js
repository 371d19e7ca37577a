/** What queries of an Iceberg table on MinIO fetch, counted by a proxy, and the disk that they take. Linux only. */
import assert from 'node:assert/strict';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { clearInterval, setInterval } from 'node:timers';
import { program } from 'commander';
import { runQuery } from 'nunatak';
import { startPyIceberg, storeOf } from '../test/infra/pyiceberg.ts';
import { startFaultProxy } from '../test/support/fault-proxy.ts';
import { startMinio } from '../test/support/minio.ts';
import { openDuckDb } from './support/duckdb.js';
import { eventsSql } from './support/events.js';
import { diskBytes, megabytes, printTable } from './support/measures.js';
import { NO_BACKGROUND, SETUPS, withServer } from './support/server.js';

const FILES = 8;
const ROW_GROUPS_PER_FILE = 10;
const SAMPLE_MS = 5;

program.option('--rows <number>', 'rows in the table', Number, 8_000_000).parse();
const rowsPerFile = Math.ceil(program.opts().rows / FILES);

/** Returns each column's bytes and the files' total, from the Parquet footers. */
async function writeTable(sources, lake, minio) {
  const duckDb = await openDuckDb(sources);
  await mkdir(join(sources, 'events'));
  const python = await startPyIceberg({ lake, store: storeOf(minio) });
  try {
    for (let day = 0; day < FILES; day++) {
      const source = join(sources, 'events', `${day}.parquet`);
      await duckDb(`COPY (${eventsSql(day, rowsPerFile)}) TO '${source.replaceAll("'", "''")}'`);
      const code = `
        rows = pq.read_table(source)
        if day == 0:
            table = create(catalog, "events", rows.schema, properties={"write.parquet.row-group-limit": group_rows})
        table.append(rows)`;
      await python.run(code, { source, day, group_rows: `${Math.ceil(rowsPerFile / ROW_GROUPS_PER_FILE)}` });
    }
    return await python.run(`
      from collections import Counter
      files, sizes = [task.file for task in table.scan().plan_files()], Counter()
      for file in files:
          for group in pq.read_metadata(table.io.new_input(file.file_path).open()).to_dict()["row_groups"]:
              sizes.update({chunk["path_in_schema"]: chunk["total_compressed_size"] for chunk in group["columns"]})
      {"columnBytes": sizes, "tableBytes": sum(file.file_size_in_bytes for file in files)}`);
  } finally {
    await python.stop();
  }
}

const sources = await mkdtemp(join(tmpdir(), 'nunatak-bench-'));
const minio = await startMinio();
const proxy = await startFaultProxy(minio.endpoint);
try {
  const lake = await minio.makeBucket('lake');
  const { columnBytes, tableBytes } = await writeTable(sources, lake, minio);
  const duckDb = await openDuckDb(sources);

  /** On a fresh server, so that all it needs is fetched, metadata too. */
  async function measure(flags, columns) {
    const sql = `SELECT ${columns.map((name) => `sum(hash(${name}))`)} FROM events`;
    const expected = await duckDb(sql);
    proxy.reset();
    const run = async ({ client, stateDir }) => {
      let disk = 0;
      const sampler = setInterval(() => (disk = Math.max(disk, diskBytes(stateDir))), SAMPLE_MS);
      const { result } = await runQuery(client, { sql }).finally(() => clearInterval(sampler));
      assert.deepEqual(result.rows, expected);
      return { disk, fetched: proxy.bytes(), requests: proxy.requests.length };
    };
    return withServer([...SETUPS.serve, ...flags], lake, run, {
      ...minio.env,
      ...NO_BACKGROUND,
      AWS_ENDPOINT_URL: proxy.url,
    });
  }

  const lines = [];
  for (const columns of [
    ['account_id', 'amount'],
    ['session', 'url'],
    ['country', 'quantity'],
  ]) {
    const needed = columns.reduce((total, name) => total + columnBytes[name], 0);
    const { fetched, requests } = await measure([], columns);
    lines.push([
      columns.join(', '),
      megabytes(needed),
      megabytes(fetched),
      `${(fetched / needed).toFixed(2)}x`,
      requests,
    ]);
  }
  printTable(['Columns', 'Their size', 'Fetched', 'Ratio', 'Requests'], lines);

  const mirrorBytes = Math.floor(tableBytes / 10);
  const { disk, fetched } = await measure(['--cache-disk', `${mirrorBytes}`], Object.keys(columnBytes));
  printTable(
    ['Table', 'Disk budget', 'Peak disk use', 'Fetched'],
    [[tableBytes, mirrorBytes, disk, fetched].map(megabytes)],
  );
} finally {
  await Promise.all([proxy.stop(), minio.stop(), rm(sources, { recursive: true, force: true })]);
}
