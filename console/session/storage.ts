interface Item {
  get(): string | undefined;
  set(value: string | undefined): void;
}

/** Where the browser's storage is full or forbidden, the value lasts as long as the page. */
function item(storage: 'sessionStorage' | 'localStorage', name: string): Item {
  // Servers behind one proxy share an origin.
  const key = `nunatak:${location.pathname}:${name}`;
  const attempt = <T>(use: (store: Storage) => T): T | undefined => {
    try {
      return use(window[storage]);
    } catch {
      return undefined;
    }
  };
  let held = attempt((store) => store.getItem(key)) ?? undefined;
  return {
    get: () => held,
    set(value) {
      held = value;
      attempt((store) => (value === undefined ? store.removeItem(key) : store.setItem(key, value)));
    },
  };
}

/** Only the theme outlasts the tab. */
export const remembered = {
  token: item('sessionStorage', 'token'),
  draft: item('sessionStorage', 'draft'),
  settings: item('sessionStorage', 'settings'),
  theme: item('localStorage', 'theme'),
};
