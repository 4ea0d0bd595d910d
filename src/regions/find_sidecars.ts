import { basename, join } from "node:path";
import { reasonOf } from "../support/errors.ts";
import { listFolder } from "../trace/mod.ts";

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
    .flatMap((folder) => sidecarNames(folder).map((name) => join(folder, name))).sort(byName);
}

/** The sidecars in a process's folder of a trace, which may be packed. No link is followed. */
export function ownSidecars(folder: string, warn: (message: string) => void): string[] {
  const inFolder = (parent: string): string[] =>
    listFolder(parent).flatMap(({ name, isFile, isDirectory }) => {
      const [path, isRegions] = [join(parent, name), parent === folder && name === "regions"];
      if (!isRegions && !name.endsWith(".hrrr")) return [];
      if (isRegions ? isDirectory : isFile) return isRegions ? inFolder(path) : [path];
      warn(`${path}: skipped: ${isRegions ? "not a plain folder" : "not a regular file"}`);
      return [];
    });
  return inFolder(folder).sort().sort(byName);
}

/** Not `localeCompare`: the order of a merge must not depend on the machine's language. */
function byName(...paths: [string, string]): number {
  const [a, b] = paths.map((path) => basename(path));
  return a < b ? -1 : a > b ? 1 : 0;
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
  return new Error(`cannot read regions from ${path}: ${reasonOf(cause).toLowerCase()}`, { cause });
}
