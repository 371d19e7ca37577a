import { randomBytes } from 'node:crypto';
import { unique } from '../../../lib/basics/collections.js';
import { encoded, labelsOf, nameOf, owned, type Owner, type SecretData } from '../desired/cluster.js';
import { lacks, type SecretNeed, secretNeeds } from '../desired/referred-secrets.js';
import type { KubeApi } from '../kube/api.js';
import type { KubeObject } from '../kube/objects.js';
import type { ClusterSpec } from '../spec/cluster-spec.js';
import { Blocked } from './blocked.js';
import { checkNotTaken } from './ensure-objects.js';

const GENERATED = { admin: ['token'], internal: ['cluster-secret', 'nats-token'] } as const;
/** It goes into headers, URLs and a config file as it is. */
const PLAIN = { admin: /^\s*[!-~]{16,}\s*$/, internal: /^[\w-]{16,}$/ };

/**
 * Reads the Secrets that the spec names, and makes the cluster's own unless the user has. They are read by name each time,
 * so that the operator needs no right to list or watch Secrets.
 */
export async function ensureSecrets(api: KubeApi, owner: Owner, spec: ClusterSpec): Promise<Map<string, SecretData>> {
  const needs = secretNeeds(spec);
  const read = async (name: string): Promise<[string, SecretData][]> => {
    const secret = await api.get('Secret', { namespace: owner.namespace, name });
    return secret ? [[name, decoded(secret)]] : [];
  };
  const secrets = new Map((await Promise.all(unique(needs.map(({ name }) => name)).map(read))).flat());
  for (const need of needs) check(need, secrets.get(need.name));
  for (const part of ['admin', 'internal'] as const)
    secrets.set(nameOf(owner, part), await ensureGenerated(api, owner, part));
  return secrets;
}

function check({ name, field, isOptional, fault }: SecretNeed, data: SecretData | undefined): void {
  if (!data && !isOptional)
    throw new Blocked('SecretMissing', `The Secret ${name}, which ${field} names, does not exist`);
  const why = data && fault?.(data);
  if (why) throw new Blocked('SecretInvalid', `The Secret ${name}, which ${field} names, ${why}`);
}

async function ensureGenerated(api: KubeApi, owner: Owner, part: keyof typeof GENERATED): Promise<SecretData> {
  const [name, keys] = [nameOf(owner, part), GENERATED[part]];
  const fresh = (): KubeObject => ({
    ...owned(owner, 'Secret', name, labelsOf(owner, part)),
    data: encoded(Object.fromEntries(keys.map((key) => [key, `n${randomBytes(32).toString('hex')}`]))),
  });
  const secret = (await api.get('Secret', { namespace: owner.namespace, name })) ?? (await api.create(fresh()));
  // That of an earlier cluster of this name is about to be collected.
  if (secret.metadata.ownerReferences?.some(({ kind }) => kind === 'QueryCluster')) checkNotTaken(secret, owner);
  const data = decoded(secret);
  const odd = keys.find((key) => !PLAIN[part].test(data[key] ?? ''));
  if (odd === undefined) return data;
  const why = lacks(data, odd) ?? `needs 16 or more letters and digits in ${odd}`;
  throw new Blocked('SecretInvalid', `The Secret ${name} ${why}. Mend it, or delete it to have a new one made.`);
}

function decoded({ data = {} }: KubeObject): SecretData {
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]));
}
