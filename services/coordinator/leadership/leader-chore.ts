/** Work that the leader looks into at intervals. */
export abstract class LeaderChore {
  private timer: NodeJS.Timeout | undefined;
  private isTicking = false;

  constructor(
    private readonly intervalMs: number,
    private readonly isLeader: () => boolean,
  ) {}

  start(): void {
    this.timer ??= setInterval(() => void this.tick(Date.now()), this.intervalMs).unref();
  }

  stop(): void {
    clearInterval(this.timer);
  }

  /** Never rejects. It does nothing while an earlier call is under way. */
  async tick(now: number): Promise<void> {
    if (this.isTicking || !this.isLeader()) return;
    this.isTicking = true;
    await this.attendAll(now).catch((error: unknown) => this.warn(error));
    this.isTicking = false;
  }

  protected abstract attendAll(now: number): Promise<void>;

  protected abstract warn(error: unknown): void;
}
