import { NunatakError } from '../../errors.js';

/** Turns a manifest's Avro into one compact buffer, which needs no further parsing wherever it is sent. */
export function parseManifest(name: string, avro: Buffer, signal?: AbortSignal): Promise<Uint8Array> {
  void [avro, signal];
  return Promise.reject(new NunatakError('UNSUPPORTED', `${name} is an Iceberg manifest, which is not supported`));
}
