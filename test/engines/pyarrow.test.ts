import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { requireInstalled } from '../infra/installed.js';
import { startWarehouse, type Warehouse } from '../support/warehouse.js';
import { describeWithInstalled } from './programs.js';

describeWithInstalled(['python'], 'PyArrow', () => {
  let warehouse: Warehouse;
  /** By the name of a check in the script: what differed, or `same`. */
  let outcomes: Record<string, string>;

  beforeAll(async () => {
    warehouse = await startWarehouse();
    const script = join(import.meta.dirname, 'read_arrow.py');
    const { stdout } = await promisify(execFile)(requireInstalled('python'), ['-B', script, await warehouse.listen()]);
    outcomes = JSON.parse(stdout);
  });
  afterAll(() => warehouse.stop());

  it.each([
    'on its own',
    'in a list',
    'in a fixed array',
    'in a struct',
    'in a map',
    'in a union',
    'four levels deep',
    'in a result without rows',
  ])('reads every type %s', (check) => expect(outcomes[check]).toBe('same'));

  it('reads nested values and scattered NULLs across several batches', () => {
    expect(outcomes['several batches']).toBe('same');
  });

  it('reads the common types, which are sent in a way of their own', () =>
    expect(outcomes['common types']).toBe('same'));

  it('reads columns that share a name', () => expect(outcomes['shared names']).toBe('same'));
});
