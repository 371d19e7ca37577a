import type { Job } from '../../lib/protocol/job.js';
import { remembered } from '../session/storage.js';
import { DEFAULT_PLACE, type Place } from '../tables/catalog.js';

/** What SET and USE have changed. The server keeps no session, so these go with every statement. */
export type Settings = Readonly<Record<string, string>>;

export function rememberedSettings(): Settings {
  return JSON.parse(remembered.settings.get() ?? '{}') as Settings;
}

export function withChanges(settings: Settings, changes: Job['settingsChanged']): Settings {
  if (!changes) return settings;
  const entries = Object.entries({ ...settings, ...changes });
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null));
}

export function placeOf({ catalog = DEFAULT_PLACE.catalog, schema = DEFAULT_PLACE.schema }: Settings): Place {
  return { catalog, schema };
}
