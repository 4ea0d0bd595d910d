/** One limit on the device memory that slots and scratch memory keep between them. */
import type { Scratch } from "./scratch.ts";
import type { Slots } from "./slots.ts";

/** Past the limit, each grows only after the other has given up what is idle. A larger pool raises it. */
export function shareLimit(slots: Slots, scratch: Scratch, limit: number): void {
  const releaseSlotsFor = (bytes: number): void =>
    slots.releaseIdle(limit - scratch.mappedBytes - bytes);
  scratch.onGrowth = releaseSlotsFor;
  slots.onGrowth = (bytes, poolBytes) => {
    limit = Math.max(limit, poolBytes);
    if (slots.mappedBytes + scratch.mappedBytes + bytes > limit) scratch.releaseUnused();
    releaseSlotsFor(bytes);
  };
}
