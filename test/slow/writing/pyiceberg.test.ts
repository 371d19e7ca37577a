import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { describeWithInstalled } from '../../engines/programs.js';
import { type PyIceberg, startPyIceberg } from '../../infra/pyiceberg.js';
import { temporaryFolder } from '../../support/warehouse.js';
import { readsWhatWeWrite } from './other-engine.js';

const FILTERS = `
  import datetime, decimal, struct
  from pyiceberg import expressions
  from pyiceberg.table import StaticTable

  READERS = {
      "BOOLEAN": lambda text: text == "true", "INTEGER": int, "BIGINT": int, "DOUBLE": float,
      "FLOAT": lambda text: struct.unpack("f", struct.pack("f", float(text)))[0],
      "DECIMAL": decimal.Decimal, "DATE": datetime.date.fromisoformat, "TIME": datetime.time.fromisoformat,
      "TIMESTAMP": datetime.datetime.fromisoformat, "TIMESTAMPTZ": datetime.datetime.fromisoformat,
      "VARCHAR": str, "UUID": uuid.UUID, "BLOB": bytes.fromhex,
  }
  OPERATORS = {"=": expressions.EqualTo, "<": expressions.LessThan, ">=": expressions.GreaterThanOrEqual}

  def ids(column, type, operator, value):
      if operator == "IS NULL":
          wanted = expressions.IsNull(column)
      else:
          wanted = OPERATORS[operator](column, READERS[type.split("(")[0]](value))
      return table.scan(wanted, ("id",)).to_arrow()["id"].to_pylist()
`;

describeWithInstalled(['python'], 'PyIceberg', () => {
  const folder = temporaryFolder();
  let python: PyIceberg;
  beforeAll(async () => {
    python = await startPyIceberg({ lake: folder.path });
    await python.run(FILTERS);
  });
  afterAll(() => python.stop().finally(folder.remove));

  readsWhatWeWrite({
    open: (file) => python.run('table = StaticTable.from_metadata(file)', { file }),
    copy: () =>
      python.run('pq.write_table(table.scan().to_arrow(), path); path', { path: join(folder.path, 'rows.parquet') }),
    ids: (filters) => python.run('[ids(**each) for each in filters]', { filters }),
    // It reads Avro's doubles as floats, cannot compare a partition's UUID, and hashes the digits -128 as two bytes.
    lacks: ['real_number', 'token', 'bucket(3, price)', 'bucket(3, wide)'],
    emptiesNullLists: true,
  });
});
