import { crc32 } from "node:zlib";

/** The text of a JSON file that ends with the checksum of its other keys. */
export function sealedJson(fields: object): string {
  return `${JSON.stringify({ ...fields, checksum: crc32(JSON.stringify(fields)) }, null, 2)}\n`;
}
