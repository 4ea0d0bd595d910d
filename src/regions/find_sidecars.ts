import { join } from "node:path";
import { failureReason } from "./failure_reason.ts";

/**
 * The sidecars at `path`, by name. It may be one file, a folder of `.hrrr` files, a process's
 * folder with `regions/`, or a folder that holds `pid-<pid>/regions/`.
 *
 * @throws An error of one line if `path` is missing, or a folder cannot be read.
 * @example
 * ```ts
 * findSidecars("trace/node7", 4242); // ["trace/node7/pid-4242/regions/pool.hrrr"]
 * ```
 */
export function findSidecars(path: string, pid: number): string[] {
  try {
    if (!Deno.statSync(path).isDirectory) return [path];
  } catch (error) {
    throw unreadable(path, error);
  }
  return [path, join(path, "regions"), join(path, `pid-${pid}`, "regions")]
    .flatMap((folder) => sidecarNames(folder).map((name) => ({ folder, name })))
    // Not `localeCompare`: the order of a merge must not depend on the machine's language.
    .sort((a, b) => a.name < b.name ? -1 : a.name > b.name ? 1 : 0)
    .map(({ folder, name }) => join(folder, name));
}

function sidecarNames(folder: string): string[] {
  try {
    return Array.from(Deno.readDirSync(folder), (entry) => entry.name)
      .filter((name) => name.endsWith(".hrrr"));
  } catch (error) {
    if (error instanceof Deno.errors.NotFound || error instanceof Deno.errors.NotADirectory) {
      return [];
    }
    throw unreadable(folder, error);
  }
}

function unreadable(path: string, cause: unknown): Error {
  return new Error(`cannot read regions from ${path}: ${failureReason(cause)}`, { cause });
}
