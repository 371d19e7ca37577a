import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { watchForSilence } from '../../../lib/basics/silence.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

it('fires once, when progress has stood still for the whole time', () => {
  let progress = 0;
  const onSilence = vi.fn();
  watchForSilence(1000, () => progress, onSilence);
  for (; progress < 5; progress++) vi.advanceTimersByTime(900);
  vi.advanceTimersByTime(900);
  expect(onSilence).not.toHaveBeenCalled();
  vi.advanceTimersByTime(5000);
  expect(onSilence).toHaveBeenCalledOnce();
});

it('does not fire once it has been stopped', () => {
  const onSilence = vi.fn();
  watchForSilence(1000, () => 0, onSilence)();
  vi.advanceTimersByTime(5000);
  expect(onSilence).not.toHaveBeenCalled();
});
