/** Whether other passes may run beside the main one. */
import type { ReplayRequirements } from "../../replay/mod.ts";

/**
 * The guard may take half of the free memory. The other half must hold four times the program's peak:
 * once for each of two other passes, and twice for the copies in their trials.
 */
const FREE_BYTES_PER_PEAK_BYTE = 8;
const SPARE_BYTES = 4 * 2 ** 30;

export function hasRoomBeside({ peakBytes }: ReplayRequirements, freeBytes: number): boolean {
  const [peak = 0, ...others] = peakBytes.values();
  return others.length === 0 && freeBytes > FREE_BYTES_PER_PEAK_BYTE * peak + SPARE_BYTES;
}
