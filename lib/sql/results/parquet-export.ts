import { ARRAY, DECIMAL, type DuckDBType, DuckDBTypeId as Id, LIST, MAP, UNION, VARCHAR } from '@duckdb/node-api';
import { DuckDBStructType } from '@duckdb/node-api';
import { quoteName } from '../quote.js';

/**
 * A select list's item for a Parquet file that other programs will read. Where DuckDB's writer would change a value
 * silently, the column gets a type that keeps it: HUGEINT becomes DECIMAL(38,0), or fails if it is too large for that.
 */
export function forParquetFile(name: string, type: DuckDBType, value: string): string {
  // DuckDB writes a VARIANT only as a column of its own.
  const exact = (type.typeId === Id.VARIANT ? type : exactType(type)).toString();
  return `${exact === type.toString() ? value : `CAST(${value} AS ${exact})`} AS ${quoteName(name || value)}`;
}

function exactType(type: DuckDBType): DuckDBType {
  switch (type.typeId) {
    case Id.HUGEINT:
    case Id.UHUGEINT:
      return DECIMAL(38, 0);
    case Id.INTERVAL:
    case Id.TIME_TZ:
    case Id.VARIANT:
      return VARCHAR;
    case Id.LIST:
      return LIST(exactType(type.valueType));
    case Id.ARRAY:
      return ARRAY(exactType(type.valueType), type.length);
    case Id.MAP:
      return MAP(exactType(type.keyType), exactType(type.valueType));
    case Id.STRUCT:
      // Parquet has no group without fields, and no field without a name.
      if (type.entryCount === 0) return VARCHAR;
      return new DuckDBStructType(
        type.entryNames.map((name, index) => name || `element${index + 1}`),
        type.entryTypes.map(exactType),
      );
    case Id.UNION:
      return UNION(
        Object.fromEntries(type.memberTypes.map((member, index) => [type.memberTags[index] ?? '', exactType(member)])),
      );
    default:
      return type;
  }
}
