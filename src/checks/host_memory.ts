import type { Segment } from "../model/mod.ts";

/** Whether the program had it on the host, though replay keeps it on the device. */
export function isHostMemory({ kind }: Segment): boolean {
  return kind === "pinned" || kind === "registered" || kind === "exposed";
}
