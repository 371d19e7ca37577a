export interface StoredObject {
  /** Where a reader opens it. Links are resolved. */
  readonly location: string;
  /** Its path below the listed folder, with `/` between names. */
  readonly path: string;
  readonly size: number;
  /** Differs whenever the content may differ. */
  readonly version: string;
}

export interface Child {
  readonly name: string;
  readonly location: string;
  readonly isFolder: boolean;
}

/** Read access to where tables live. Every call is safe to repeat, and none keeps anything open. */
export interface ObjectStore {
  /** A file, a folder at its real location, or nothing. */
  stat(location: string): Promise<StoredObject | { readonly folder: string } | undefined>;
  children(folder: string): Promise<Child[]>;
  /** Every file below a folder, sorted by path. Files and folders whose path `skip` accepts are left out unopened. */
  list(folder: string, skip: (path: string) => boolean, signal?: AbortSignal): Promise<StoredObject[]>;
  /** Fewer bytes than asked for means that the object ends there. */
  read(location: string, offset: number, length: number): Promise<Buffer>;
}
