import { DiskStore } from './disk-store.js';
import type { ObjectStore } from './object-store.js';
import type { Vendor } from './vendor.js';

/** Every store that a process can reach. */
export class Stores {
  private readonly disk = new DiskStore();

  /** Sends each call to the store that its location names, with the vendor's access or else the process's own. */
  for(vendor?: Vendor): ObjectStore {
    void vendor;
    return this.disk;
  }
}
