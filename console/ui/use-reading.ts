import { useEffect, useState } from 'preact/hooks';

/** What `read` gives, read again at each such event of the window. */
export function useReading<T>(event: string, read: () => T): T {
  const [value, setValue] = useState(read);
  useEffect(() => {
    const update = (): void => setValue(read);
    addEventListener(event, update);
    update();
    return () => removeEventListener(event, update);
  }, []);
  return value;
}
