import { hasErrorCode } from '../../../lib/errors.js';

/**
 * Keeps a job from being stopped while its statement may be taking effect, so that one that has committed never reads as
 * cancelled or timed out. The job's record says so first, which makes other coordinators hold back too, and which a job that
 * has been cancelled or taken over cannot write.
 */
export class CommitGuard {
  private isHeld: boolean;
  private deferred: { readonly reason: unknown } | undefined;
  /** An earlier leader's commit may have landed, or may yet. Only a commit of this leader's settles that. */
  readonly isInherited: boolean;

  /** `save` rejects unless the record is then stored, and still this leader's. */
  constructor(
    private readonly record: { isCommitting?: boolean },
    private readonly controller: AbortController,
    private readonly save: () => Promise<void>,
  ) {
    this.isInherited = record.isCommitting === true;
    this.isHeld = this.isInherited;
  }

  /** Stops the job now, or when it turns out not to have committed. */
  stop(reason: unknown): void {
    if (this.isHeld) this.deferred ??= { reason };
    else this.controller.abort(reason);
  }

  async decisively<T>(step: () => Promise<T>): Promise<T> {
    this.record.isCommitting = true;
    await this.save();
    this.controller.signal.throwIfAborted();
    this.isHeld = true;
    try {
      return await step();
    } catch (error) {
      // Only after a conflict does the job go on.
      if (hasErrorCode(error, 'CONFLICT') && !this.isInherited) this.release();
      throw error;
    }
  }

  private release(): void {
    this.isHeld = this.record.isCommitting = false;
    if (this.deferred) this.controller.abort(this.deferred.reason);
  }
}
