import { expect, test, vi } from 'vitest';
import { NunatakError } from '../../../../lib/errors.js';
import { CommitGuard } from '../../../../services/coordinator/jobs/commit-guard.js';

function guarded(record: { isCommitting?: boolean } = {}, save = () => Promise.resolve()) {
  const controller = new AbortController();
  return { record, signal: controller.signal, guard: new CommitGuard(record, controller, save) };
}

test('a cancel during a commit that succeeds does nothing', async () => {
  const { guard, signal, record } = guarded();
  await guard.decisively(() => Promise.resolve(guard.stop('cancel')));
  expect([signal.aborted, record.isCommitting]).toEqual([false, true]);
});

test('a cancel during a commit that conflicts stops the job afterwards', async () => {
  const { guard, signal, record } = guarded();
  const conflicting = () => {
    guard.stop('cancel');
    return Promise.reject(new NunatakError('CONFLICT', 'lost'));
  };
  await expect(guard.decisively(conflicting)).rejects.toThrow('lost');
  expect([signal.reason, record.isCommitting]).toEqual(['cancel', false]);
});

test('a job whose record cannot be written does not commit', async () => {
  const step = vi.fn(() => Promise.resolve());
  await expect(guarded({}, () => Promise.reject(new Error('taken'))).guard.decisively(step)).rejects.toThrow('taken');
  expect(step).not.toHaveBeenCalled();
});

test('a job that an earlier leader was committing cannot be cancelled', () => {
  const { guard, signal } = guarded({ isCommitting: true });
  guard.stop('cancel');
  expect(signal.aborted).toBe(false);
});
