import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { EQUIVALENTS } from '../../lib/sql/errors/equivalents.js';
import { startWarehouse, type Warehouse } from '../support/warehouse.js';
import { answerTo } from './answers.js';
import { SAMPLE, tableUnder, textOf } from './cases.js';

let warehouse: Warehouse;
beforeAll(async () => void (warehouse = await startWarehouse()));
afterAll(() => warehouse.stop());

/** The value of each expression, by its text. One query costs less than many. */
async function valuesOf(expressions: string[]) {
  const [row = []] = (await warehouse.query(`SELECT ${expressions.map((it) => `(SELECT ${it} FROM ${SAMPLE})`)}`)).rows;
  return expressions.map((expression, at) => [expression, textOf(row[at])]);
}

const errorOf = (sql: string) =>
  warehouse.query(sql).then(
    () => 'no error',
    ({ message }: Error) => message,
  );

describe.each(Object.entries(EQUIVALENTS))('for someone from %s', (engine, equivalents) => {
  const differences = tableUnder(`Answers that differ from ${engine}'s`);

  test('each expression that differs gives what the page says', async () => {
    const expected = differences.map(([expression, , here]) => [expression, here]);
    expect(await valuesOf(differences.map(([expression = '']) => expression))).toEqual(expected);
  });

  test("each remedy gives the other engine's answer", async () => {
    const remedies = differences
      .filter(([, , , remedy]) => remedy)
      .map(([, theirs, , remedy = '']) => [remedy, theirs!]);
    const answering = remedies.filter(([, theirs]) => theirs !== 'error');
    expect(await valuesOf(answering.map(([remedy]) => remedy!))).toEqual(answering);
    for (const [remedy] of remedies.filter((it) => !answering.includes(it)))
      expect(await errorOf(`SELECT ${remedy}`)).toContain('Division by zero');
  });

  test('each function fails with an error that names its equivalent', async () => {
    for (const [theirs, ours] of equivalents)
      expect
        .soft(await errorOf(`SELECT ${theirs} FROM ${SAMPLE}`))
        .toContain(`For ${engine}'s ${theirs}, write ${ours}.`);
  });

  test("each equivalent gives the function's answer", async () => {
    const expected = equivalents.map(([theirs, ours]) => [ours, answerTo(theirs)]);
    expect(await valuesOf(equivalents.map(([, ours]) => ours))).toEqual(expected);
  });

  test('the page lists every equivalent', () => expect(tableUnder(engine)).toEqual(equivalents));
});

test.each(tableUnder('Syntax and types'))('%s fails with advice, and %s runs', async (theirs, ours) => {
  expect(await errorOf(theirs!)).toMatch(/^.*[.!] (Write|Leave|Lists|UNNEST|It goes|Double quotes|A comment|A dot) /);
  expect(await errorOf(ours!)).toBe('no error');
});

test.each(tableUnder('What works as it is'))('%s gives %s', async (sql, answer) => {
  expect((await warehouse.query(sql!)).rows.flat().map(textOf)).toEqual([answer]);
});
