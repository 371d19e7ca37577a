const CHECKS = 10;

/**
 * Calls `onSilence` once `progress` has stayed the same for about `ms`, unless the returned function is called first. It
 * counts its own checks and not the time, so a process that was frozen or starved does not take that for the other's silence.
 */
export function watchForSilence(ms: number, progress: () => number, onSilence: () => void): () => void {
  let [last, quiet] = [progress(), 0];
  const timer = setInterval(() => {
    const now = progress();
    quiet = now === last ? quiet + 1 : 0;
    last = now;
    if (quiet < CHECKS) return;
    clearInterval(timer);
    onSilence();
  }, ms / CHECKS);
  return () => clearInterval(timer);
}
