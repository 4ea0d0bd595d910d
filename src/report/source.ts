/** Shows a place in the source. */
import { isAbsolute, relative } from "node:path";
import type { SourceFrame } from "../model/mod.ts";

const MAX_SOURCE_BYTES = 8 << 20;
const MAX_LINE_LENGTH = 160;
const SOURCE_FILE = /\.(py|pyx|c|cc|cpp|cxx|cu|cuh|h|hpp|rs|f90|jl)$/;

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
