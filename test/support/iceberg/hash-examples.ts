/** The examples of Iceberg's specification for the types of version 2: a type, a value and its hash. */
export const HASH_EXAMPLES: [string, string, number][] = [
  ['int', '34', 2017239379],
  ['long', '34', 2017239379],
  ['decimal(4,2)', '14.20', -500754589],
  ['date', '2017-11-16', -653330422],
  ['time', '22:31:08', -662762989],
  ['timestamp', '2017-11-16 22:31:08', -2047944441],
  ['timestamp', '2017-11-16 22:31:08.000001', -1207196810],
  ['timestamptz', '2017-11-16 14:31:08-08', -2047944441],
  ['string', 'iceberg', 1210000089],
  ['uuid', 'f79c3e09-677c-4bbd-a479-3f349cb785e7', 1488055340],
  ['fixed[4]', '\\x00\\x01\\x02\\x03', -188683207],
  ['binary', '\\x00\\x01\\x02\\x03', -188683207],
];
