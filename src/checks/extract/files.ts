/** The files behind an extract or a dump: its folder, and the memory that a snapshot saved. */
import { join } from "node:path";
import type { Range } from "../../regions/mod.ts";
import { reasonOf, UserError } from "../../support/errors.ts";
import type { SavedRange } from "../protocol.ts";

const STEP_BYTES = 32 << 20;

/** A saved range, or a part of it, in steps, so that memory use does not depend on its size. */
export function* stepsOf(
  range: SavedRange,
  when: "before" | "after",
  { address, bytes }: Range = range,
): Iterable<{ address: number; data: Uint8Array }> {
  if (bytes <= 0) return;
  using file = Deno.openSync(`${range.file}.${when}`);
  file.seekSync(address - range.address, Deno.SeekMode.Start);
  for (let at = 0; at < bytes; at += STEP_BYTES) {
    const data = new Uint8Array(Math.min(bytes - at, STEP_BYTES));
    for (let filled = 0; filled < data.length;) {
      const count = file.readSync(data.subarray(filled));
      if (count === null) throw new UserError(`${range.file}.${when} was cut short`);
      filled += count;
    }
    yield { address: address + at, data };
  }
}

/**
 * Lets `fill` write into a folder that is new or empty, and undoes all of it on failure. Its working
 * files are in there too, since a launch's memory may not fit in the temporary folder.
 */
export async function intoEmptyFolder<T>(
  folder: string,
  fill: (workFolder: string) => Promise<T>,
): Promise<T> {
  const work = join(folder, ".unfinished");
  const cannotWrite = (reason: string) => new UserError(`cannot write to ${folder}: ${reason}`);
  let isNew = false;
  try {
    isNew = isAbsent(folder);
    if (!isNew && [...Deno.readDirSync(folder)].length > 0) throw new Error("it is not empty");
    Deno.mkdirSync(work, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw cannotWrite(reasonOf(error));
  }
  try {
    const result = await fill(work);
    Deno.removeSync(work, { recursive: true });
    return result;
  } catch (error) {
    for (const { name } of [...Deno.readDirSync(folder)]) {
      Deno.removeSync(join(folder, name), { recursive: true });
    }
    if (isNew) Deno.removeSync(folder);
    throw error instanceof Error && "code" in error ? cannotWrite(reasonOf(error)) : error;
  }
}

function isAbsent(path: string): boolean {
  try {
    Deno.lstatSync(path);
    return false;
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return true;
    throw error;
  }
}
