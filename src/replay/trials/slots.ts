/**
 * Memory with nothing mapped for a long way on either side. Mapping is slow, so slots are kept, and
 * each launch takes what it needs from the same pool: stream order makes that safe.
 */
import type { Device } from "../../../ffi/device.ts";
import { LOW_HALF, type ReplayRange, roundUp } from "../memory/address_map.ts";

/** A wrapped 32-bit index lands up to 16 GiB away. */
export const GAP_BYTES = 5 * LOW_HALF;
const ARENA_BYTES = 2 ** 40;
/** Far from where programs, replay's own process and translated memory have theirs. */
const FIRST_ARENA = 17 * 2 ** 40;
const LARGEST_DOUBLING = 64 << 20;

export type Slot = ReplayRange;

export class Slots {
  /** Called before a slot is made, with its size and the limit that `take` was given. */
  onGrowth: (bytes: number, poolBytes: number) => void = () => {};
  readonly #idleBySize = new Map<number, Slot[]>();
  readonly #taken: Slot[] = [];
  /** Addresses of released slots, by the room that they have. */
  readonly #vacant = new Map<number, number[]>();
  #mappedBytes = 0;
  #arena = { next: 0, end: 0 };
  static #arenas = 0;

  /** `waitForIdle` is called before anything is unmapped. */
  constructor(
    private readonly device: Device,
    private readonly ordinal: number,
    private readonly waitForIdle: () => void,
  ) {}

  get mappedBytes(): number {
    return this.#mappedBytes;
  }

  /** The size of the slot that would be taken. It depends on nothing else, so runs repeat. */
  sizeFor(bytes: number): number {
    if (bytes > LARGEST_DOUBLING) return roundUp(bytes, LARGEST_DOUBLING);
    return Math.max(1 << 32 - Math.clz32(Math.max(bytes, 1) - 1), this.device.pageBytes);
  }

  /** Idle slots are released as far as the pool would otherwise exceed `poolBytes`. */
  take(wanted: number, poolBytes: number): Slot {
    const bytes = this.sizeFor(wanted);
    let slot = this.#idleBySize.get(bytes)?.pop();
    if (!slot) {
      this.onGrowth(bytes, poolBytes);
      this.releaseIdle(poolBytes - bytes);
      slot = this.#create(bytes);
    }
    this.#taken.push(slot);
    return slot;
  }

  /** Spares a slot that was taken from `giveAllBack`. */
  retain(slot: Slot): void {
    this.#taken.splice(this.#taken.lastIndexOf(slot), 1);
  }

  /** For a slot that was retained. */
  giveBack(slot: Slot): void {
    const idle = this.#idleBySize.get(slot.bytes);
    if (idle) idle.push(slot);
    else this.#idleBySize.set(slot.bytes, [slot]);
  }

  giveAllBack(): void {
    for (let slot; (slot = this.#taken.pop());) this.giveBack(slot);
  }

  /** Until the pool has shrunk to `poolBytes`. The largest go first, as they are the fewest. */
  releaseIdle(poolBytes = 0): void {
    const hasIdle = this.#idleBySize.values().some((idle) => idle.length > 0);
    if (!hasIdle || this.#mappedBytes <= poolBytes) return;
    this.waitForIdle();
    for (const [, idle] of [...this.#idleBySize].sort(([a], [b]) => b - a)) {
      while (idle.length > 0 && this.#mappedBytes > poolBytes) {
        const { address, bytes } = idle.pop()!;
        this.device.unmap(address, bytes);
        this.#mappedBytes -= bytes;
        this.vacate(address, bytes);
      }
    }
  }

  /** Unmapped addresses with a gap on each side, starting at a multiple of 4 GiB. */
  claim(bytes: number): number {
    const room = roundUp(bytes, LOW_HALF);
    const vacant = this.#vacant.get(room)?.pop();
    if (vacant !== undefined) return vacant;
    if (this.#arena.next + room + GAP_BYTES > this.#arena.end) {
      const size = roundUp(room + 3 * GAP_BYTES, ARENA_BYTES);
      const start = this.device.reserve(size, FIRST_ARENA + Slots.#arenas * ARENA_BYTES);
      Slots.#arenas += size / ARENA_BYTES;
      this.#arena = { next: roundUp(start + GAP_BYTES, LOW_HALF), end: start + size };
    }
    this.#arena.next += room + GAP_BYTES;
    return this.#arena.next - room - GAP_BYTES;
  }

  vacate(address: number, bytes: number): void {
    const room = roundUp(bytes, LOW_HALF);
    this.#vacant.set(room, [...this.#vacant.get(room) ?? [], address]);
  }

  /** Puts fresh memory at claimed addresses. */
  map(address: number, bytes: number): void {
    const physical = this.device.createPhysical(bytes, this.ordinal);
    this.device.map(address, bytes, physical, [this.ordinal]);
    this.device.releasePhysical(physical);
  }

  #create(bytes: number): Slot {
    const address = this.claim(bytes);
    try {
      this.map(address, bytes);
    } catch (error) {
      this.vacate(address, bytes);
      throw error;
    }
    this.#mappedBytes += bytes;
    return { address, bytes };
  }
}
