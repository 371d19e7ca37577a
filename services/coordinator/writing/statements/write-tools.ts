import type { BoundQuery } from '../../../../lib/sql/parsing/query-text.js';
import type { SchemaName } from '../../../../lib/sql/lifting/stand-in.js';
import type { Composer } from '../../../../lib/sql/writing/composer.js';
import type { Writer } from '../../../../lib/tables/iceberg/writing/writable-table.js';
import type { Described, Prepared } from '../../planning/preparer.js';
import type { StatementTools } from '../../statement-runner.js';

/** What a statement that writes is given. */
export interface WriteTools extends StatementTools {
  /** The session's. */
  readonly schema: SchemaName;
  readonly writer: Writer;
  /** Makes queries of the statement's fragments, with the parameters that they use. */
  readonly composer: Composer;
  /** When planning began. */
  readonly began: number;
  prepare(query: BoundQuery): Promise<Prepared>;
  describe(query: BoundQuery): Promise<Described>;
  /** Lists the values of each PIVOT that has none, by running a query for them. */
  closePivots(query: BoundQuery): Promise<BoundQuery>;
  /** The same tools, with catalogs that see what has been committed since. */
  afresh(): WriteTools;
  /** Runs the one step by which the statement takes effect. The job is neither cancelled nor timed out meanwhile. */
  decisively<T>(step: () => Promise<T>): Promise<T>;
}
