/** Finds the user's own line in a stack, and shows it. */
import { isAbsolute, relative } from "node:path";
import type { SourceFrame } from "../model/mod.ts";

const MAX_SOURCE_BYTES = 8 << 20;
const MAX_LINE_LENGTH = 160;

/** Installed packages, the standard library, generated code, system headers and libraries. */
const NOT_THE_USERS =
  /\/(site|dist)-packages\/|\/lib\/python\d|^<|\/torchinductor_|^\/usr\/|\/targets\/[^/]+\/include\/|\.stub\.c$|\.so(\.\d+)*$/;
/** What nvcc puts between a `<<<>>>` line and the runtime. */
const LAUNCH_STUB =
  /^(__device_stub_|__wrapper__device_stub_|_?_?cuda[A-Z]|libcudart_static_|__cudart\d)/;
const SOURCE_FILE = /\.(py|pyx|c|cc|cpp|cxx|cu|cuh|h|hpp|rs|f90|jl)$/;

export function userFrame(stack: SourceFrame[]): SourceFrame | undefined {
  // A kernel's host-side twin has the kernel's name, and comes just outside its stub.
  const stub = stack.findLastIndex((frame) => frame.function.includes("__device_stub_"));
  const outer = stack.slice(stub < 0 ? 0 : Math.min(stub + 2, stack.length - 1));
  const own = outer.filter((frame) =>
    !NOT_THE_USERS.test(frame.file) && !LAUNCH_STUB.test(frame.function)
  );
  return own.find((frame) => frame.line > 0) ?? own[0] ?? stack[0];
}

/** @example placeOf(frame) // "train.py:7" */
export function placeOf({ file, line }: SourceFrame): string {
  const nearby = isAbsolute(file) ? relative(Deno.cwd(), file) : file;
  return `${nearby.startsWith("..") ? file : nearby}${line > 0 ? `:${line}` : ""}`;
}

/** The line as the file has it now, if the file is on this machine. */
export function sourceLine({ file, line }: SourceFrame): string | undefined {
  try {
    const { isFile, size } = Deno.statSync(file);
    if (line === 0 || !SOURCE_FILE.test(file) || !isFile || size > MAX_SOURCE_BYTES) {
      return undefined;
    }
    return Deno.readTextFileSync(file).split(/\r\n?|\n/)[line - 1]?.trim().slice(
      0,
      MAX_LINE_LENGTH,
    );
  } catch {
    return undefined;
  }
}
