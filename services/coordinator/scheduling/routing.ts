/** Which pool a query runs in, and which reservation it is charged to. */
import { isAdmin, type Principal } from '../../../lib/access/principal.js';
import { unique } from '../../../lib/basics/collections.js';
import { didYouMean } from '../../../lib/basics/suggest.js';
import { NunatakError } from '../../../lib/errors.js';
import type { SharingConfig } from './sharing-config.js';

/**
 * The pool that the `pool` setting names. One that the config lists may have no leaves, since it may grow from nothing.
 * `announced` are the pools that have leaves now.
 */
export function namedPool(name: string, { pools }: SharingConfig, announced: readonly string[]): string {
  return known('pool', name, [...pools.map((pool) => pool.name), ...announced]);
}

/** The pool that the setting names, or else the one with the highest threshold that the estimate passes. */
export function choosePool(
  setting: string | undefined,
  estimateBytes: number,
  sharing: SharingConfig,
  announced: readonly string[],
): string {
  if (setting !== undefined) return namedPool(setting, sharing, announced);
  let [chosen, highest] = ['default', -1];
  for (const { name, routeAboveBytes = Infinity } of sharing.pools)
    if (estimateBytes > routeAboveBytes && routeAboveBytes > highest) [chosen, highest] = [name, routeAboveBytes];
  return chosen;
}

/** A token's own reservation need not be in the config, and then weighs 1. Only an admin may name another. */
export function chooseReservation(
  setting: string | undefined,
  principal: Principal,
  { reservations }: SharingConfig,
): string {
  const { user, reservation: own } = principal;
  if (setting === undefined || setting === own) return own;
  if (isAdmin(principal)) return known('reservation', setting, [...reservations.map(({ name }) => name), own]);
  throw new NunatakError(
    'FORBIDDEN',
    `The queries of ${user} are charged to the reservation "${own}". Only an admin may name another.`,
  );
}

function known(kind: string, name: string, listed: readonly string[]): string {
  const names = unique(['default', ...listed]);
  if (names.includes(name)) return name;
  throw new NunatakError('INVALID_QUERY', `There is no ${kind} "${name}".${didYouMean(name, names)}`);
}
