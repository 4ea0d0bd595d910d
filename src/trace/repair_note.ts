/** The one file that `repair` adds to a recording: what is lost, and where the events now end. */
import { join } from "node:path";
import { crc32 } from "node:zlib";
import * as v from "valibot";
import { writeAll } from "../support/terminal.ts";
import { TraceFile } from "./files.ts";
import { sealedJson } from "./sealed_json.ts";

export const REPAIR_NAME = "repair.json";

const MAX_NOTE_BYTES = 16 << 20;

const REPAIR_NOTE = v.object({
  /** Damage to the recording as a whole, in the words that readers would report it with. */
  losses: v.array(v.string()),
  /** By path from the recording's folder. With nothing kept, a chunk is left out. */
  chunks: v.record(
    v.string(),
    v.object({ kept: v.number(), endsBefore: v.number(), loss: v.string() }),
  ),
});

export type RepairNote = v.InferOutput<typeof REPAIR_NOTE>;

/** Undefined if it is damaged. */
export function readRepairNote(folder: string): RepairNote | undefined {
  try {
    using file = new TraceFile(join(folder, REPAIR_NAME));
    if (file.bytes > MAX_NOTE_BYTES) return undefined;
    const { checksum, ...fields } = JSON.parse(new TextDecoder().decode(file.read(0, file.bytes)));
    return checksum === crc32(JSON.stringify(fields)) ? v.parse(REPAIR_NOTE, fields) : undefined;
  } catch {
    return undefined;
  }
}

export function writeRepairNote(folder: string, note: RepairNote): void {
  replaceFile(join(folder, REPAIR_NAME), new TextEncoder().encode(sealedJson(note)));
}

/** In one step, and never through a link that the trace came with. */
export function replaceFile(path: string, content: Uint8Array): void {
  const draft = `${path}.new`;
  removeDraft(draft);
  using file = Deno.openSync(draft, { write: true, createNew: true, mode: 0o600 });
  writeAll(file, content);
  file.syncDataSync();
  Deno.renameSync(draft, path);
}

export function removeDraft(path: string): void {
  try {
    Deno.removeSync(path);
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
  }
}
