/** The region sidecars that belong to one recorded process. */
import { join } from "node:path";
import { findSidecars, RegionLog } from "../regions/mod.ts";
import { reasonOf, UserError } from "../support/errors.ts";
import {
  EventReader,
  isPacked,
  listFolder,
  type RecordedProcess,
  type Trace,
  TraceFile,
} from "../trace/mod.ts";

export interface RegionOptions {
  /** Whether the trace's own sidecars count. */
  useOwn: boolean;
  /** Files or folders of more. */
  extraPaths: string[];
}

/** The sidecars' reader takes files on disk, so packed ones are copied out while they are read. */
function unpackedSidecars(folder: string): { path: string } & Disposable {
  const path = Deno.makeTempDirSync({ prefix: "gtrace-regions-" });
  const copies = { path, [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }) };
  try {
    for (const place of ["", "regions"]) {
      Deno.mkdirSync(join(path, place), { recursive: true });
      for (const { name, isFile } of listFolder(join(folder, place))) {
        if (!isFile || !name.endsWith(".hrrr")) continue;
        using file = new TraceFile(join(folder, place, name));
        using copy = Deno.openSync(join(path, place, name), { write: true, createNew: true });
        file.copyTo(copy);
      }
    }
    return copies;
  } catch (error) {
    copies[Symbol.dispose]();
    throw error;
  }
}

function readSidecars(
  { recording, pid }: RecordedProcess,
  { useOwn, extraPaths }: RegionOptions,
  warn: (message: string) => void,
): RegionLog {
  const folder = join(recording.path, `pid-${pid}`);
  try {
    // An extract has none, and so needs no temporary folder.
    const hasOwn = useOwn && listFolder(folder).some(({ name }) => /^regions$|\.hrrr$/.test(name));
    using copies = hasOwn && isPacked(folder) ? unpackedSidecars(folder) : undefined;
    const own = hasOwn ? [copies?.path ?? folder] : [];
    return RegionLog.read([...own, ...extraPaths].flatMap((path) => findSidecars(path, pid)), {
      origin: BigInt(recording.manifest.origin),
      warn: (message) => warn(copies ? message.replace(copies.path, () => folder) : message),
    });
  } catch (error) {
    throw new UserError(reasonOf(error));
  }
}

export function regionsOf(
  trace: Trace,
  process: RecordedProcess,
  options: RegionOptions,
  warn: (message: string) => void,
): RegionLog {
  const { recording, pid, incarnation } = process;
  const log = readSidecars(process, options, warn);
  if (incarnation === 0 || log.size === 0) return log;
  // The pid's earlier program wrote to the same files, and its memory is gone.
  const earlier = trace.processes.find((other) =>
    other.recording === recording && other.pid === pid && other.incarnation === incarnation - 1
  );
  const lastChunk = earlier?.chunks.at(-1);
  if (!lastChunk) return log;
  using reader = new EventReader(lastChunk, () => false);
  reader.next();
  return log.within(reader.time + 1, Infinity);
}
