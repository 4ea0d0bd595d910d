/** The one file that `repair` adds to a recording: what is lost, and where the events now end. */
import { join } from "node:path";
import * as v from "valibot";
import { replaceFile } from "./replace_file.ts";
import { readSealedJson, sealedJson } from "./sealed_json.ts";

export const REPAIR_NAME = "repair.json";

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
    const { fields, isSound } = readSealedJson(join(folder, REPAIR_NAME));
    return isSound ? v.parse(REPAIR_NOTE, fields) : undefined;
  } catch {
    return undefined;
  }
}

export function writeRepairNote(folder: string, note: RepairNote): void {
  replaceFile(join(folder, REPAIR_NAME), sealedJson(note));
}
