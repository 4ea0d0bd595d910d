/** Writes a trace as one tar file. */
import { basename, dirname, extname, join, relative } from "node:path";
import { reasonOf, UserError } from "../support/errors.ts";
import { progressBar, writeAll } from "../support/terminal.ts";
import { TraceFile } from "./files.ts";
import { filesIn, holdsData, isSidecar, listedFiles, RECORDING_DEPTH } from "./inventory.ts";
import { MANIFEST_NAME } from "./manifest.ts";
import { REPAIR_NAME } from "./repair_note.ts";
import { sealedJson } from "./sealed_json.ts";
import { paddingAfter, TAR_BLOCK, tarHeader } from "./tar.ts";
import type { RecordedProcess, Trace } from "./trace.ts";

/** Whatever else the user keeps in a trace's folder is not sent along with it. */
function isOurs(name: string): boolean {
  return name === MANIFEST_NAME || name === REPAIR_NAME || holdsData(name);
}

/** A file by its path from the trace, and what to store in place of its own content. */
interface Member {
  name: string;
  content?: Uint8Array;
}

/** A recording that cannot be read goes in too, so that the pack does not pass for whole. */
function filesOf({ path, recordings }: Trace): Member[] {
  const isRecording = recordings[0].path === path;
  return filesIn(path, RECORDING_DEPTH + (isRecording ? 0 : 1)).filter((file) =>
    isOurs(isRecording ? file : file.slice(file.indexOf("/") + 1))
  ).map((name) => ({ name }));
}

/** Each manifest is narrowed too, so that what is left out does not count as lost. */
function filesOfPart(trace: Trace, processes: RecordedProcess[]): Member[] {
  return [...Map.groupBy(processes, (it) => it.recording)].flatMap(([recording, own]) => {
    const { path, manifest } = recording;
    const chunks = own.flatMap((it) => it.chunks.map((chunk) => relative(path, chunk.path)));
    const isWanted = (name: string): boolean =>
      isSidecar(name)
        ? own.some(({ pid }) => name.startsWith(`pid-${pid}/`))
        : !name.startsWith("pid-") || chunks.includes(dirname(name));
    const listed = listedFiles(recording);
    const files = listed &&
      Object.fromEntries(Object.entries(listed).filter(([it]) => isWanted(it)));
    const end = manifest.end && { ...manifest.end, chunks, files };
    const narrowed = new TextEncoder().encode(sealedJson({ ...manifest, end }));
    return filesIn(path).filter((name) => isOurs(name) && isWanted(name)).map((name) => ({
      name: join(relative(trace.path, path), name),
      content: name === MANIFEST_NAME ? narrowed : undefined,
    }));
  });
}

/** Packs the whole trace, or only `part`. Returns the size. On failure it leaves no file. */
export function packTrace(trace: Trace, path: string, part?: RecordedProcess[]): number {
  let output: Deno.FsFile | undefined;
  try {
    const files = part ? filesOfPart(trace, part) : filesOf(trace);
    output = Deno.openSync(path, { write: true, createNew: true, mode: 0o600 });
    const top = basename(path, extname(path)).replace(/[^\w-]/g, "_").slice(0, 24) || "trace";
    writeAll(output, tarHeader("", `${top}/`, 0));
    const showProgress = progressBar();
    for (const [index, { name, content }] of files.entries()) {
      using file = new TraceFile(join(trace.path, name));
      const bytes = content?.length ?? file.bytes;
      let done = 0;
      writeAll(output, tarHeader(join(top, name, ".."), basename(name), bytes));
      for (const step of content ? [content] : file.steps()) {
        writeAll(output, step);
        showProgress("packing", index + (done += step.length) / bytes, files.length);
      }
      writeAll(output, new Uint8Array(paddingAfter(bytes)));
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
