/**
 * Keeps copies in their slots between launches. A shadow run does to its copies what the real launch does to the
 * blocks, so the next launch can often use them as they are. A copy is cached only while it is
 * believed equal to its range, but for a stale part that a transfer has written. Anything else that
 * could write there ends that.
 */
import { endOf } from "../../model/mod.ts";
import { RangeMap } from "../../regions/mod.ts";
import {
  type ReplayRange,
  roundDown,
  roundUp,
  type Slot,
  type TrialContext,
} from "../../replay/mod.ts";
import {
  FULL_ALIGNMENT,
  type GuardedBlock,
  type GuardPlan,
  isFullyAligned,
  type Placement,
} from "./plan.ts";

/** A smaller block is copied faster than it is kept track of, and would waste most of a slot. */
const MIN_BYTES = 256 << 10;
/** Each slot takes 24 GiB of addresses. */
const MAX_CACHED_SLOTS = 1024;

interface CachedSlot extends ReplayRange {
  readonly context: TrialContext;
  readonly slot: Slot;
  /** The number of the call of `keep` that last saw it. */
  keptAt: number;
  /** What must be copied again. */
  stale: ReplayRange | undefined;
}

/** Whether every kernel's copy of this unit has the same place in a slot, with no slack. */
export function canCache({ range }: GuardedBlock, plan: GuardPlan): boolean {
  return range.bytes >= MIN_BYTES && plan.copiesInSlot === 2 && plan.alignment <= FULL_ALIGNMENT &&
    isFullyAligned(range);
}

/** Its ranges are at replay's addresses. They outlive blocks, since a pool hands them out again. */
export class SlotCache {
  readonly #byRange = new RangeMap<CachedSlot>();
  /** The least recently used comes first. */
  readonly #byUse = new Set<CachedSlot>();
  #slotBytes = 0;
  #keeps = 0;

  /** The slot whose copies hold what the range does, outside `stale`. */
  find(
    context: TrialContext,
    { address, bytes }: ReplayRange,
  ): Pick<CachedSlot, "slot" | "stale"> | undefined {
    const cached = this.#byRange.get(address);
    return cached?.bytes === bytes && cached.context === context ? cached : undefined;
  }

  /** Call it before `find`. Leaves half of the pool, or what the plan needs, to the launch. */
  makeRoom({ poolBytes, slotBytes }: GuardPlan): void {
    const room = Math.max(0, Math.min(poolBytes / 2, poolBytes - slotBytes));
    while (this.#slotBytes > room || this.#byUse.size > MAX_CACHED_SLOTS) {
      this.#evict(this.#byUse.values().next().value!);
    }
  }

  /** After a launch that has done the same to these copies as to their blocks. */
  keep(context: TrialContext, plan: GuardPlan, placements: Placement[]): void {
    const keptAt = ++this.#keeps;
    const lost: ReplayRange[] = [];
    for (const { unit, slot } of placements) {
      const { address, bytes } = unit.range;
      if (!canCache(unit, plan)) {
        lost.push(unit.range);
        continue;
      }
      const own = this.#byRange.get(address);
      if (own?.slot === slot) {
        own.keptAt = keptAt;
        own.stale = undefined;
        this.#byUse.delete(own);
        this.#byUse.add(own);
        continue;
      }
      // Where two of a launch's blocks overlap, each copy lacks what was written to the other.
      const others = this.#byRange.overlapping(address, bytes);
      const isShared = others.some((other) =>
        other.keptAt === keptAt || placements.some((it) => it.slot === other.slot)
      );
      if (isShared) {
        lost.push(unit.range);
        continue;
      }
      for (const other of others) this.#evict(other);
      const cached = { address, bytes, context, slot, keptAt, stale: undefined };
      context.slots.retain(slot);
      this.#byRange.add(cached);
      this.#byUse.add(cached);
      this.#slotBytes += slot.bytes;
    }
    for (const range of lost) this.forget(range);
  }

  /** For a transfer, which often writes a small part of a block. */
  markStale(written: ReplayRange): void {
    for (const cached of this.#byRange.overlapping(written.address, written.bytes)) {
      const { stale = written } = cached;
      const start = roundDown(Math.min(stale.address, written.address), FULL_ALIGNMENT);
      const end = roundUp(Math.max(endOf(stale), endOf(written)), FULL_ALIGNMENT);
      const address = Math.max(start, cached.address);
      cached.stale = { address, bytes: Math.min(end, endOf(cached)) - address };
    }
  }

  forget({ address, bytes }: ReplayRange): void {
    if (this.#byUse.size === 0) return;
    for (const cached of this.#byRange.overlapping(address, bytes)) this.#evict(cached);
  }

  forgetAll(): void {
    if (this.#byUse.size === 0) return;
    for (const { context, slot } of this.#byUse) context.slots.giveBack(slot);
    this.#byUse.clear();
    this.#byRange.clear();
    this.#slotBytes = 0;
  }

  #evict(cached: CachedSlot): void {
    this.#byRange.delete(cached.address);
    this.#byUse.delete(cached);
    this.#slotBytes -= cached.slot.bytes;
    cached.context.slots.giveBack(cached.slot);
  }
}
