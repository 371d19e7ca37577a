/** Random statements that change one table, `t`, whose columns they keep track of. */
import type { Random } from '../random.js';

export interface Step {
  sql: string;
  /** What plain DuckDB runs in its place. With none, the statement must change no row. */
  plain?: string[];
  /** It must fail, and change nothing. */
  fails?: boolean;
}

interface ColumnType {
  name: string;
  /** Makes a value of a small whole number. */
  of: (n: string) => string;
  /** Where `#` is the column. */
  partitions?: string[];
  widens?: string;
}

const PERIODS = ['year(#)', 'month(#)', 'day(#)'];
const NUMBERS = ['#', 'bucket(3, #)', 'truncate(100, #)'];

const TYPES: ColumnType[] = [
  { name: 'INTEGER', of: (n) => `${n} * 37`, partitions: NUMBERS, widens: 'BIGINT' },
  { name: 'BIGINT', of: (n) => `${n} * 4000000000000001`, partitions: NUMBERS },
  { name: 'FLOAT', of: (n) => `if(${n} = 2, 'nan'::FLOAT, ${n} / 4)`, widens: 'DOUBLE' },
  { name: 'DOUBLE', of: (n) => `if(${n} = 1, 'nan'::DOUBLE, ${n} * -1e300)`, partitions: ['#'] },
  { name: 'DECIMAL(9,2)', of: (n) => `${n} * 1.28`, partitions: NUMBERS, widens: 'DECIMAL(30,2)' },
  { name: 'DECIMAL(30,2)', of: (n) => `${n} * 1234567890123456789012.34`, partitions: NUMBERS },
  { name: 'BOOLEAN', of: (n) => `${n} > 0`, partitions: ['#'] },
  { name: 'DATE', of: (n) => `DATE '1970-01-01' + (${n} * 100)::INTEGER`, partitions: ['#', ...PERIODS] },
  { name: 'TIME', of: (n) => `TIME '00:00' + to_microseconds(${n})`, partitions: ['#', 'bucket(2, #)'] },
  { name: 'TIMESTAMP', of: (n) => `make_timestamp(${n} * 1799999999)`, partitions: ['hour(#)', ...PERIODS] },
  { name: 'TIMESTAMPTZ', of: (n) => `to_timestamp(${n} * 50000)`, partitions: ['#', 'hour(#)', ...PERIODS] },
  {
    name: 'VARCHAR',
    of: (n) => `if(${n} = 0, '', if(${n} < 0, '../é😀=', 'the same first sixteen letters ') || ${n})`,
    partitions: ['#', 'bucket(3, #)', 'truncate(5, #)'],
  },
  { name: 'UUID', of: (n) => `md5(${n}::VARCHAR)::UUID`, partitions: ['#', 'bucket(2, #)'] },
  { name: 'BLOB', of: (n) => `unhex(repeat('ff', 17) || md5(${n}::VARCHAR))`, partitions: ['#', 'truncate(18, #)'] },
  { name: 'BIGINT[]', of: (n) => `range(${n})` },
  { name: 'STRUCT(x INTEGER, y VARCHAR[])', of: (n) => `{x: nullif(${n}, 1), y: [${n}::VARCHAR, NULL]}` },
  { name: 'MAP(VARCHAR, DATE)', of: (n) => `MAP {'k' || ${n}: DATE '2000-01-01'}` },
];

interface Column {
  name: string;
  type: ColumnType;
  /** A column that the table was ever partitioned by cannot be dropped. */
  hasPartitioned?: boolean;
}

const MOST_COLUMNS = 7;

export class Statements {
  /** Those after `id BIGINT NOT NULL`. */
  private columns: Column[] = [];
  private names = 0;
  private nextId = 0;

  constructor(private readonly random: Random) {}

  create(): Step {
    this.columns = this.random.times(3, 5, () => this.newColumn());
    const list = `(id BIGINT NOT NULL, ${this.columns.map(({ name, type }) => `${name} ${type.name}`)})`;
    return {
      sql: `CREATE OR REPLACE TABLE t ${list} ${this.partitioning()}`,
      plain: [`CREATE OR REPLACE TABLE t ${list}`],
    };
  }

  insert(): Step {
    const count = this.random.pick([1, 5, 40, 200]);
    return { sql: `INSERT INTO t BY NAME ${this.rows(this.nextId, (this.nextId += count))}` };
  }

  next(): Step {
    const { random } = this;
    return random.oneOf<Step>(
      ...Array(4).fill(() => this.insert()),
      () => ({ sql: `INSERT INTO t FROM t WHERE ${this.condition()} AND id % 3 = 0` }),
      () => ({ sql: `DELETE FROM t WHERE ${this.condition()}` }),
      () => ({ sql: `DELETE FROM t WHERE id % 5 = ${random.integer(0, 4)}` }),
      () => ({ sql: `DELETE FROM t WHERE id IN (SELECT id + 1 FROM t WHERE ${this.condition()})` }),
      ...Array(2).fill(() => ({ sql: `UPDATE t SET ${this.assignments()} WHERE ${this.condition()}` })),
      ...Array(2).fill(() => this.merge()),
      ...Array(3).fill(() => this.alter()),
      () => this.reorganize(),
      () => this.reorganize(),
      () => this.fail(),
      () => (random.chance(0.3) ? this.replace() : this.insert()),
    );
  }

  /** Mostly of a kind that prunes. */
  condition(): string {
    const { random } = this;
    const column = random.pick(this.columns);
    const value = () => this.value(column, `(${random.integer(-3, 3)})::BIGINT`);
    return random.oneOf(
      () => `t.${column.name} = ${value()}`,
      () => `t.${column.name} ${random.pick(['<', '<=', '>', '>=', '<>'])} ${value()}`,
      () => `t.${column.name} IN (${value()}, ${value()})`,
      () => `t.${column.name} IS ${random.pick(['', 'NOT '])}NULL`,
      () => `t.id BETWEEN ${random.integer(0, this.nextId)} AND ${random.integer(0, this.nextId) + 30}`,
      () => `(${this.condition()} ${random.pick(['AND', 'OR'])} ${this.condition()})`,
    );
  }

  private merge(): Step {
    const { random } = this;
    const first = random.integer(0, this.nextId);
    const source = this.rows(first, (this.nextId += 10));
    const clauses = [
      `WHEN MATCHED AND ${this.condition()} THEN DELETE`,
      `WHEN MATCHED AND s.id % 2 = 0 THEN UPDATE SET ${this.assignments()}`,
      'WHEN MATCHED AND s.id % 3 = 0 THEN UPDATE BY NAME',
      'WHEN NOT MATCHED AND s.id % 4 > 0 THEN INSERT BY NAME',
      `WHEN NOT MATCHED BY SOURCE AND t.id % 7 = 0 THEN ${random.pick(['DELETE', 'UPDATE SET id = t.id + 1'])}`,
    ];
    return { sql: `MERGE INTO t USING (${source}) s ON t.id = s.id ${random.some(clauses, 1, 5).join(' ')}` };
  }

  private alter(): Step {
    const { random, columns } = this;
    const column = random.pick(columns);
    const { name } = column;
    const wider = TYPES.find((type) => type.name === column.type.widens);
    if (wider && random.chance(0.7)) {
      column.type = wider;
      return { sql: `ALTER TABLE t ALTER COLUMN ${name} TYPE ${wider.name}` };
    }
    if (random.chance(0.3) && !column.hasPartitioned && columns.length > 2) {
      this.columns = columns.filter((each) => each !== column);
      // With the same name and type, so that only its id tells the new column from the old.
      if (random.chance(0.5)) return { sql: `ALTER TABLE t DROP COLUMN ${name}` };
      this.columns.push(column);
      const changes = [`DROP COLUMN ${name}`, `ADD COLUMN ${name} ${column.type.name}`];
      return { sql: `ALTER TABLE t ${changes.join(', ')}`, plain: changes.map((each) => `ALTER TABLE t ${each}`) };
    }
    if (random.chance(0.5) && columns.length < MOST_COLUMNS) {
      const added = this.newColumn();
      columns.push(added);
      return { sql: `ALTER TABLE t ADD COLUMN ${added.name} ${added.type.name}` };
    }
    column.name = this.newName();
    return { sql: `ALTER TABLE t RENAME COLUMN ${name} TO ${column.name}` };
  }

  private reorganize(): Step {
    const keys = this.columns.filter(({ type }) => !type.name.startsWith('MAP')).map(({ name }) => name);
    const sql = this.random.oneOf(
      () => 'OPTIMIZE t',
      () => `OPTIMIZE t ZORDER BY (${this.random.some(['id', ...keys], 1, 3)})`,
      () => 'VACUUM t RETAIN 0 DAYS',
      () => 'DROP TABLE t; UNDROP TABLE t',
      () => `ALTER TABLE t SET ${this.partitioning() || 'PARTITIONED BY (bucket(2, id))'}`,
      () => 'ALTER TABLE t RESET PARTITIONED BY',
    );
    return { sql, plain: [] };
  }

  /** Each fails at its last rows, when files may have been written. */
  private fail(): Step {
    const sql = this.random.pick([
      'INSERT INTO t (id) SELECT nullif(i, 99) FROM range(100) r(i)',
      "INSERT INTO t (id) SELECT if(i = 99, 'x', i::VARCHAR) FROM range(100) r(i)",
      "CREATE OR REPLACE TABLE t AS SELECT if(i = 99, error('no'), i) AS id FROM range(100) r(i)",
    ]);
    return { sql, fails: true };
  }

  private replace(): Step {
    const query = `AS FROM t WHERE ${this.condition()}`;
    const list = `(id BIGINT NOT NULL, ${this.columns.map(({ name, type }) => `${name} ${type.name}`)})`;
    return {
      sql: `CREATE OR REPLACE TABLE t ${list} ${this.partitioning()} ${query}`,
      plain: [`CREATE OR REPLACE TABLE t ${query}`],
    };
  }

  private partitioning() {
    const chosen = this.random.some(
      this.columns.filter(({ type }) => type.partitions),
      0,
      2,
    );
    for (const column of chosen) column.hasPartitioned = true;
    const terms = chosen.map(({ name, type }) => this.random.pick(type.partitions!).replace('#', name));
    return terms.length > 0 ? `PARTITIONED BY (${terms})` : '';
  }

  private rows(first: number, end: number) {
    const values = this.columns.map((column) => `${this.value(column, this.smallNumber('id'))} AS ${column.name}`);
    return `SELECT id, ${values} FROM range(${first}, ${end}) r(id)`;
  }

  private assignments() {
    const chosen = this.random.some(this.columns, 1, 2);
    return chosen.map((column) => `${column.name} = ${this.value(column, this.smallNumber('t.id'))}`).join();
  }

  /** Of a narrow range, so that one file's bounds differ from another's. -4 stands for NULL. */
  private smallNumber(id: string) {
    return `nullif(${id} % ${this.random.integer(1, 3)} + ${this.random.integer(-4, 1)}, -4)`;
  }

  private value({ type }: Column, n: string) {
    return `CASE WHEN ${n} IS NOT NULL THEN CAST(${type.of(`(${n})`)} AS ${type.name}) END`;
  }

  private newColumn(): Column {
    return { name: this.newName(), type: this.random.pick(TYPES) };
  }

  private newName() {
    return `c${this.names++}`;
  }
}
