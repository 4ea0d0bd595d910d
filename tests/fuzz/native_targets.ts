/** The readers of names and code images, through the bridge. A panic ends the whole process. */
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import { amdLayouts, kernelNames, writableGlobals } from "../../ffi/bridge.ts";
import { ROOT } from "../support/gtrace.ts";
import type { Target } from "./fuzzer.ts";

const SAMPLES = join(ROOT, "native/symbols/tests");

const words = (...values: number[]) => new Uint8Array(BigUint64Array.from(values, BigInt).buffer);
const halves = (...values: number[]) => new Uint8Array(Uint32Array.from(values).buffer);

/** An ELF file whose one section is the note, in MessagePack, of a kernel with one argument. */
function codeObject(): Uint8Array {
  const metadata = Buffer.from(
    "\x81\xaeamdhsa.kernels\x91\x82\xa5.name\xa1k\xa5.args\x91\x83\xa7.offset\x00\xa5.size\x08" +
      "\xab.value_kind\xa8by_value\0\0\0",
    "latin1",
  );
  const note = Buffer.concat([
    halves(7, metadata.length & ~3, 32),
    Buffer.from("AMDGPU\0\0"),
    metadata,
  ]);
  return Buffer.concat([
    Buffer.from("\x7fELF\x02\x01\x01".padEnd(16, "\0"), "latin1"),
    ...[halves(224 << 16 | 3, 1), words(0, 0, 64), halves(0, 64, 64 << 16, 1)],
    ...[halves(0, 7), words(0, 0, 128, note.length & ~3, 0, 4, 0), note],
  ]);
}

function bundles(): Uint8Array[] {
  const [code, id] = [codeObject(), Buffer.from("hipv4-amdgcn-amd-amdhsa--gfx942:xnack-")];
  const entry = words(1, 56 + id.length, code.length, id.length);
  const plain = Buffer.concat([Buffer.from("__CLANG_OFFLOAD_BUNDLE__"), entry, id, code]);
  const body = deflateSync(plain, { level: 0 });
  const sizes = halves(2, 24 + body.length, plain.length, 0, 0);
  return [code, plain, Buffer.concat([Buffer.from("CCOB"), sizes, body])];
}

export const NATIVE_TARGETS: Record<string, Target> = {
  "kernel names": {
    seeds: () =>
      Deno.readTextFileSync(join(SAMPLES, "kernel_names.tsv")).split(/[\t\n]/)
        .map((name) => Buffer.from(name)),
    run: (input) =>
      kernelNames(new TextDecoder().decode(input)).short.replace(/\w+/g, "").slice(0, 12),
  },
  "CUDA images": {
    seeds: () => [
      ...["globals.cubin", "lz4.fatbin", "ptx.fatbin", "zstd.fatbin"]
        .map((name) => Deno.readFileSync(join(SAMPLES, "images", name))),
      Buffer.from('/* a */ .visible .global .align 4 .b8 t[2] = {1, 2}, u; .file 1 "a" // b\n'),
    ],
    run: (input) => "x".repeat(writableGlobals(input).length) + input[0],
  },
  "AMD images": {
    seeds: bundles,
    run: (input) => [...amdLayouts(input, "gfx942")].map(([name, places]) => [name[0], places]),
  },
};
