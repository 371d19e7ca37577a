import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { startPyIceberg } from '../../test/infra/pyiceberg.ts';
import { openDuckDb } from './duckdb.js';
import { eventsSql } from './events.js';

const MEAN_FILE_ROWS = 30;

export const TOTALS_SQL = 'SELECT count(*), sum(quantity) FROM events';

/** `Table.append` cannot be told where to cut files, so they are written here and described by PyIceberg's own code. */
const APPEND_DAY = `
  import os, random
  from pyiceberg.io import pyarrow as arrow_io
  from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
  from pyiceberg.typedef import Record

  rows = pq.read_table(source)
  if day == 0:
      table = create(catalog, "events", rows.schema, ["day(happened_at)"])
  rows = rows.cast(schema_to_pyarrow(table.schema()))
  plan = arrow_io.compute_statistics_plan(table.schema(), table.properties)
  ids = arrow_io.parquet_path_to_id_mapping(table.schema())
  partition = Record(pc.cast(rows["happened_at"][0], pa.int64()).as_py() // 86_400_000_000)
  folder = f"{table.location()}/data/{table.spec().partition_to_path(partition, table.schema())}"
  os.makedirs(folder)
  cuts = [0, *sorted(random.Random(day).sample(range(1, len(rows)), files - 1)), len(rows)]
  with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
      for first, end in zip(cuts, cuts[1:]):
          path, footers = f"{folder}/00000-{first}-{uuid.uuid4()}.parquet", []
          pq.write_table(rows[first:end], path, store_decimal_as_integer=True, store_schema=False, metadata_collector=footers)
          statistics = arrow_io.data_file_statistics_from_parquet_metadata(footers[0], plan, ids)
          append.append_data_file(DataFile.from_args(
              content=DataFileContent.DATA, file_path=path, file_format=FileFormat.PARQUET, partition=partition,
              file_size_in_bytes=os.path.getsize(path), spec_id=table.spec().spec_id, **statistics.to_serialized_dict(),
          ))
  table.metadata_location`;

/**
 * Has PyIceberg write the table `events`, with one commit and one manifest a day, unless `folder` has it already.
 * Returns its lake, its metadata file, and DuckDB's answer to `TOTALS_SQL`.
 */
export async function ensureManyFiles(folder, manifests, filesPerManifest) {
  const home = join(folder, `${manifests}x${filesPerManifest}`);
  const [lake, sources, record] = ['lake', 'sources', 'table.json'].map((name) => join(home, name));
  if (existsSync(record)) return JSON.parse(await readFile(record, 'utf8'));

  console.error(`Writing ${manifests * filesPerManifest} files in ${home}`);
  await rm(home, { recursive: true, force: true });
  await mkdir(sources, { recursive: true });
  const duckDb = await openDuckDb(sources);
  await mkdir(join(sources, 'events'));
  const python = await startPyIceberg({ lake });
  try {
    let metadata;
    for (let day = 0; day < manifests; day++) {
      const source = join(sources, 'events', `${day}.parquet`);
      await duckDb(`COPY (${eventsSql(day, filesPerManifest * MEAN_FILE_ROWS)}) TO '${source.replaceAll("'", "''")}'`);
      metadata = await python.run(APPEND_DAY, { source, day, files: filesPerManifest });
    }
    const table = { lake, metadata, totals: await (await openDuckDb(sources))(TOTALS_SQL) };
    await rm(sources, { recursive: true });
    await writeFile(record, JSON.stringify(table));
    return table;
  } finally {
    await python.stop();
  }
}
