/** A trace's JSON files, each of which ends with the checksum of its other keys. */
import { crc32 } from "node:zlib";
import { TraceFile } from "./files.ts";

export const MAX_JSON_BYTES = 16 << 20;

export function sealedJson(fields: object): Uint8Array {
  const sealed = { ...fields, checksum: crc32(JSON.stringify(fields)) };
  return new TextEncoder().encode(`${JSON.stringify(sealed, null, 2)}\n`);
}

/** Throws if it is not JSON. How it is laid out does not matter to the checksum. */
export function readSealedJson(
  path: string,
): { fields: Record<string, unknown>; isSound: boolean } {
  using file = new TraceFile(path);
  if (file.bytes > MAX_JSON_BYTES) throw new Error("it is too large");
  // The decoder drops a byte order mark.
  const { checksum, ...fields } = {
    ...JSON.parse(new TextDecoder().decode(file.read(0, file.bytes))),
  };
  return { fields, isSound: checksum === crc32(JSON.stringify(fields)) };
}
