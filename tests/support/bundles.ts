/** Clang's offload bundles, made from code objects. */
import { createHash } from "node:crypto";
import { join } from "node:path";
import { deflateSync, zstdCompressSync } from "node:zlib";
import { CACHE } from "../kit/compile.ts";

const text = (value: string) => new TextEncoder().encode(value);
const words = (...values: number[]) => new Uint8Array(BigUint64Array.from(values, BigInt).buffer);
const joined = (...parts: Uint8Array[]) => Uint8Array.from(parts.flatMap((part) => [...part]));

/** By target, such as `gfx942`. */
export function plainBundle(objects: Record<string, Uint8Array>): Uint8Array {
  const members = [
    { id: text("host-x86_64-unknown-linux--"), code: new Uint8Array() },
    ...Object.entries(objects)
      .map(([target, code]) => ({ id: text(`hipv4-amdgcn-amd-amdhsa--${target}`), code })),
  ];
  let end = members.reduce((sum, { id }) => sum + 24 + id.length, 32);
  const entries = members.flatMap(({ id, code }) => {
    end += code.length;
    return [words(end - code.length, code.length, id.length), id];
  });
  const header = [text("__CLANG_OFFLOAD_BUNDLE__"), words(members.length), ...entries];
  return joined(...header, ...members.map(({ code }) => code));
}

/** In version 3 of the format. */
export function compressedBundle(plain: Uint8Array, method: "zlib" | "zstd"): Uint8Array {
  const body = method === "zlib" ? deflateSync(plain) : zstdCompressSync(plain);
  const kind = Uint8Array.of(3, 0, method === "zlib" ? 0 : 1, 0);
  return joined(text("CCOB"), kind, words(32 + body.length, plain.length, 0), body);
}

/** The flag with which tests/programs/hip/fat_binary.h embeds the bundle. */
export function embedding(bundle: Uint8Array): string {
  const path = join(CACHE, `${createHash("sha256").update(bundle).digest("hex")}.bundle`);
  // Other tests may be reading it.
  const draft = Deno.makeTempFileSync({ dir: CACHE });
  Deno.writeFileSync(draft, bundle);
  Deno.renameSync(draft, path);
  return `-DBUNDLE="${path}"`;
}
