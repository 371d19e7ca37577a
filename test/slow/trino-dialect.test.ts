import { afterAll, beforeAll, expect, test } from 'vitest';
import { EQUIVALENTS } from '../../lib/sql/errors/equivalents.js';
import { answerTo } from '../dialect/answers.js';
import { SAMPLE, tableUnder, textOf } from '../dialect/cases.js';
import { describeWithInstalled } from '../engines/programs.js';
import { startTrino, type Trino } from '../infra/trino.js';

describeWithInstalled(['trino'], 'Trino itself', () => {
  let trino: Trino;
  beforeAll(async () => void (trino = await startTrino()), 600_000);
  afterAll(() => trino.stop());

  const valueOf = (expression: string) =>
    trino.query(`SELECT ${expression} FROM ${SAMPLE}`).then(
      (rows) => textOf(rows[0]?.[0]),
      () => 'error',
    );

  test.each(tableUnder("Answers that differ from Trino's"))('answers %s with %s', async (expression, answer) => {
    expect(await valueOf(expression!)).toBe(answer);
  });

  test.each(EQUIVALENTS.Trino)('answers %s as we do %s', async (call) => {
    expect(await valueOf(call)).toEqual(answerTo(call));
  });
});
