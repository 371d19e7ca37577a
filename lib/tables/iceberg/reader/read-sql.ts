import { NunatakError } from '../../../errors.js';
import type { OutputColumn } from '../../../sql/read-files.js';
import type { TaskFiles } from '../../reading/task-files.js';
import type { IcebergRead } from '../iceberg-read.js';

export function icebergReadSql(read: IcebergRead, columns: readonly OutputColumn[], files: TaskFiles): Promise<string> {
  void [read, columns, files];
  return Promise.reject(new NunatakError('UNSUPPORTED', 'Iceberg tables are not supported'));
}
