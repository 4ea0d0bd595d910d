/** Whether other passes may run beside the main one. */
import type { ReplayRequirements } from "../../replay/mod.ts";

/**
 * Two of them need the program's memory each, and one up to twice as much again for its trials. All
 * must fit in the half that the main pass's guard leaves.
 */
const FREE_BYTES_PER_PEAK_BYTE = 8;
const SPARE_BYTES = 4 * 2 ** 30;

export function hasRoomBeside({ peakBytes }: ReplayRequirements, freeBytes: number): boolean {
  const [peak = 0, ...others] = peakBytes.values();
  return others.length === 0 && freeBytes > FREE_BYTES_PER_PEAK_BYTE * peak + SPARE_BYTES;
}
