/** Writes a trace as one tar file. */
import { basename, extname, join } from "node:path";
import { reasonOf, UserError } from "../support/errors.ts";
import { progressBar, writeAll } from "../support/terminal.ts";
import { TraceFile } from "./files.ts";
import { filesIn, holdsData, RECORDING_DEPTH } from "./inventory.ts";
import { MANIFEST_NAME } from "./manifest.ts";
import { REPAIR_NAME } from "./repair_note.ts";
import { paddingAfter, TAR_BLOCK, tarHeader } from "./tar.ts";
import type { Trace } from "./trace.ts";

/** Whatever else the user keeps in a trace's folder is not sent along with it. */
function isOurs(name: string): boolean {
  return name === MANIFEST_NAME || name === REPAIR_NAME || holdsData(name);
}

/** A recording that cannot be read goes in too, so that the pack does not pass for whole. */
function filesOf({ path, recordings }: Trace): string[] {
  const isRecording = recordings[0].path === path;
  return filesIn(path, RECORDING_DEPTH + (isRecording ? 0 : 1)).filter((file) =>
    isOurs(isRecording ? file : file.slice(file.indexOf("/") + 1))
  );
}

/** Returns the size of the pack. On failure it leaves no file. */
export function packTrace(trace: Trace, path: string): number {
  let output: Deno.FsFile | undefined;
  try {
    const files = filesOf(trace);
    output = Deno.openSync(path, { write: true, createNew: true, mode: 0o600 });
    const top = basename(path, extname(path)).replace(/[^\w-]/g, "_").slice(0, 24) || "trace";
    writeAll(output, tarHeader("", `${top}/`, 0));
    const showProgress = progressBar();
    for (const [index, name] of files.entries()) {
      using file = new TraceFile(join(trace.path, name));
      let done = 0;
      writeAll(output, tarHeader(join(top, name, ".."), basename(name), file.bytes));
      file.copyTo(output, (bytes) => {
        showProgress("packing", index + (done += bytes) / file.bytes, files.length);
      });
      writeAll(output, new Uint8Array(paddingAfter(file.bytes)));
    }
    writeAll(output, new Uint8Array(2 * TAR_BLOCK));
    return output.statSync().size;
  } catch (error) {
    if (output) Deno.removeSync(path);
    const isTaken = error instanceof Deno.errors.AlreadyExists;
    throw new UserError(`cannot write ${path}: ${isTaken ? "it exists already" : reasonOf(error)}`);
  } finally {
    output?.close();
  }
}
