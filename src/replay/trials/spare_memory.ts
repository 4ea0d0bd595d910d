/** One limit on the device memory that slots and scratch memory keep between them. */
import type { Scratch } from "./scratch.ts";
import type { Slots } from "./slots.ts";

/** Slots may always take this much of the limit, so that small ones unmap no large scratch memory. */
const SMALL_SHARE = 1 / 8;

/** Past the limit, each grows only after the other has given up what is idle. A larger pool raises it. */
export function shareLimit(slots: Slots, scratch: Scratch, limit: number): void {
  const releaseSlotsFor = (bytes: number): void =>
    slots.releaseIdle(limit - scratch.mappedBytes - bytes);
  scratch.onGrowth = releaseSlotsFor;
  slots.onGrowth = (bytes, poolBytes) => {
    limit = Math.max(limit, poolBytes);
    const slotBytes = slots.mappedBytes + bytes;
    if (slotBytes <= SMALL_SHARE * limit) return;
    if (slotBytes + scratch.mappedBytes > limit) scratch.releaseUnused();
    releaseSlotsFor(bytes);
  };
}
