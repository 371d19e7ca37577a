declare module 'snappyjs' {
  const snappy: {
    compress(bytes: Buffer): Buffer;
    uncompress(bytes: Buffer, mostBytes?: number): Buffer;
  };
  export default snappy;
}
