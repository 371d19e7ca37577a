/** Only their ratios matter. docs/architecture/storage.md gives the sources. */
export interface Prices {
  readonly originRequest: number;
  readonly originByte: number;
  readonly flashByte: number;
}

/** In dollars. */
export const PRICES: Prices = {
  // A GET from S3 Standard.
  originRequest: 0.0004 / 1000,
  // Retrieval from S3 Express One Zone, which stands in for the network and the waiting that S3 Standard does not bill.
  originByte: 0.0006 / 2 ** 30,
  // The price of a 2 TB NVMe drive over the 1,200 TB that it is rated to be written.
  flashByte: 369.95 / 1200e12,
};
