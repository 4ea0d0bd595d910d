/** The segments that a running process's sidecars declare at this moment. */
import { existsSync } from "node:fs";
import { findSidecars, RegionLog, type RegionRecord } from "../../regions/mod.ts";

export function declaredSegments(processFolder: string, pid: number): RegionRecord[] {
  if (!existsSync(processFolder)) return [];
  // Replay warns of damage, and a producer may be in the middle of a write.
  const log = RegionLog.read(findSidecars(processFolder, pid), { origin: 0n, warn: () => {} });
  const live = new Map<number, RegionRecord>();
  for (const record of log.records()) {
    if (record.kind !== "segment") continue;
    if (record.op === "add") live.set(record.address, record);
    else live.delete(record.address);
  }
  return [...live.values()];
}
