const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];

/** Reads `1048576`, `1MiB`, `1Mi` or `1.05MB`. Returns NaN for anything else. */
export function parseSize(text: string): number {
  const [, amount, prefix, binary] = /^(\d+(?:\.\d+)?) ?(?:([KMGTP])(i)?)?B?$/i.exec(text.trim()) ?? [];
  const power = prefix ? 'KMGTP'.indexOf(prefix.toUpperCase()) + 1 : 0;
  return Math.round(Number(amount) * (binary ? 1024 : 1000) ** power);
}

export function formatSize(bytes: number): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${UNITS[power]}`;
}

export function formatCount(count: number, noun: string): string {
  return `${Math.round(count).toLocaleString('en-US')} ${noun}${Math.round(count) === 1 ? '' : 's'}`;
}
