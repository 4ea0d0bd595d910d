/** As much of the tar format as a packed trace needs: files and folders, in ustar headers. */
import { UserError } from "../support/errors.ts";
import { grouped } from "../support/format.ts";

export const TAR_BLOCK = 512;
const MAX_ENTRIES = 200_000;
const MAX_NAME_BYTES = 4096;
const MAX_DEPTH = 16;
const FIELDS = { name: 0, mode: 100, size: 124, checksum: 148, type: 156, magic: 257, prefix: 345 };

/** Where a file's bytes are in the archive. */
export interface TarFile {
  /** Plain names, none of which leads upwards. */
  names: string[];
  start: number;
  bytes: number;
}

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];

export const paddingAfter = (bytes: number): number => (TAR_BLOCK - bytes % TAR_BLOCK) % TAR_BLOCK;

export function checksumOf(header: Uint8Array): number {
  const isOwnField = (at: number): boolean => at >= FIELDS.checksum && at < FIELDS.type;
  return header.reduce((sum, byte, at) => sum + (isOwnField(at) ? 0x20 : byte), 0);
}

/** It names no owner and no time. A `name` that ends in a slash is a folder's. */
export function tarHeader(folder: string, name: string, bytes: number): Uint8Array {
  if (encoder.encode(folder).length > 155 || encoder.encode(name).length > 100) {
    throw new UserError(`the name ${folder}/${name} is too long for a pack`);
  }
  const header = new Uint8Array(TAR_BLOCK);
  const put = (at: number, text: string): void => header.set(encoder.encode(text), at);
  const octal = (value: number, digits: number): string => value.toString(8).padStart(digits, "0");
  const isFolder = name.endsWith("/");
  put(FIELDS.name, name);
  put(FIELDS.mode, [isFolder ? 0o700 : 0o600, 0, 0].map((it) => `${octal(it, 7)}\0`).join(""));
  if (bytes < 8 ** 11) put(FIELDS.size, octal(bytes, 11));
  else {
    header[FIELDS.size] = 0x80;
    new DataView(header.buffer).setBigUint64(FIELDS.size + 4, BigInt(bytes));
  }
  put(FIELDS.size + 12, octal(0, 11));
  put(FIELDS.type, isFolder ? "5" : "0");
  put(FIELDS.magic, "ustar\x0000");
  put(FIELDS.prefix, folder);
  put(FIELDS.checksum, `${octal(checksumOf(header), 6)}\0 `);
  return header;
}

function textAt(bytes: Uint8Array, at: number, length: number): string {
  return decoder.decode(bytes.subarray(at, at + length)).split("\0")[0];
}

/** NaN if the field holds no number. */
function numberAt(header: Uint8Array, at: number, length: number): number {
  if (header[at] === 0x80) {
    return header.subarray(at + 1, at + length).reduce((sum, byte) => sum * 256 + byte, 0);
  }
  const text = textAt(header, at, length).trim();
  return /^[0-7]+$/.test(text) ? parseInt(text, 8) : NaN;
}

function nameIn(header: Uint8Array): string {
  // GNU's headers keep other things where the prefix is.
  const prefix = textAt(header, FIELDS.magic, 6) === "ustar"
    ? textAt(header, FIELDS.prefix, 155)
    : "";
  return `${prefix}${prefix && "/"}${textAt(header, FIELDS.name, 100)}`;
}

/** Lists an archive's files from their headers alone. Throws a `UserError` at anything else in it. */
export function* tarFiles(path: string): Iterable<TarFile> {
  using file = Deno.openSync(path);
  const { size } = file.statSync();
  const read = (at: number, length: number): Uint8Array => {
    const bytes = new Uint8Array(length);
    file.seekSync(at, Deno.SeekMode.Start);
    for (let filled = 0, count; filled < length; filled += count) {
      if (!(count = file.readSync(bytes.subarray(filled)))) break;
    }
    return bytes;
  };
  const refusal = (reason: string): UserError => new UserError(`the pack ${path} ${reason}`);
  demandTar(path, read(0, TAR_BLOCK));

  let longName: string | undefined;
  for (let at = 0, entries = 0;; entries++) {
    if (at + TAR_BLOCK > size) throw refusal(`is cut off at byte ${grouped(size)}: copy it again`);
    const header = read(at, TAR_BLOCK);
    if (header.every((byte) => byte === 0)) return;
    const [start, bytes] = [at + TAR_BLOCK, numberAt(header, FIELDS.size, 12)];
    if (numberAt(header, FIELDS.checksum, 8) !== checksumOf(header) || Number.isNaN(bytes)) {
      throw refusal(`is corrupt at byte ${grouped(at)}`);
    }
    if (entries === MAX_ENTRIES) throw refusal(`has more than ${grouped(MAX_ENTRIES)} entries`);
    at = start + bytes + paddingAfter(bytes);

    const type = textAt(header, FIELDS.type, 1) || "0";
    // Other tools put a long name, and times, in an entry before the file's own.
    if ("Lxg".includes(type)) {
      if (bytes > MAX_NAME_BYTES) throw refusal("has a header that is too long");
      const text = textAt(read(start, bytes), 0, bytes);
      longName = type === "L" ? text : /^\d+ path=(.*)$/m.exec(text)?.[1];
      continue;
    }
    const name = longName ?? nameIn(header);
    longName = undefined;
    const names = name.split("/").filter((it) => it !== "" && it !== ".");
    if (name.startsWith("/") || names.includes("..")) {
      throw refusal(`has a path that leads outside it: ${name}`);
    }
    if (names.length > MAX_DEPTH) throw refusal("has folders nested too deep");
    if (type === "0") yield { names, start, bytes };
    else if (type !== "5") throw refusal(`holds a link or a special file: ${name}`);
  }
}

function demandTar(path: string, first: Uint8Array): void {
  if (textAt(first, FIELDS.magic, 5) === "ustar") return;
  const isGzip = first[0] === 0x1f && first[1] === 0x8b;
  const hint = isGzip ? ": if it is a compressed pack, gunzip it first" : "";
  throw new UserError(`${path} is not a gtrace trace${hint}`);
}
