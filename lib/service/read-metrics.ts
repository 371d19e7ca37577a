import { Counter, Gauge, type Registry } from 'prom-client';

type Define = (name: string, help: string, read: () => number | Promise<number>) => void;

/** Metrics whose numbers are read when they are asked for, which costs the work that they count nothing. */
export function readMetrics(registry: Registry): { gauge: Define; counter: Define } {
  const registers = [registry];
  return {
    gauge: (name, help, read) =>
      new Gauge({
        name,
        help,
        registers,
        async collect(): Promise<void> {
          this.set(await read());
        },
      }),
    counter: (name, help, read) =>
      new Counter({
        name,
        help,
        registers,
        async collect(): Promise<void> {
          const total = await read();
          this.reset();
          this.inc(total);
        },
      }),
  };
}
