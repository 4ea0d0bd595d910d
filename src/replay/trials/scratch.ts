/** Device memory for saved copies. It grows as needed, and each launch uses it from the start. */
import type { Device } from "../../../ffi/device.ts";
import { type ReplayRange, roundUp } from "../memory/address_map.ts";
import type { Slots } from "./slots.ts";

const ROOM_BYTES = 2 ** 39;
const GROWTH_BYTES = 32 << 20;

export class Scratch {
  /** Called before it grows by this much. */
  onGrowth: (bytes: number) => void = () => {};
  readonly #base: number;
  readonly #mappings: ReplayRange[] = [];
  #mapped = 0;
  #used = 0;

  /** `waitForIdle` is called before anything is unmapped. */
  constructor(
    private readonly device: Device,
    private readonly slots: Slots,
    private readonly waitForIdle: () => void,
  ) {
    this.#base = slots.claim(ROOM_BYTES);
  }

  get mappedBytes(): number {
    return this.#mapped;
  }

  /** Room for a copy of the range, aligned as the range is, so that copies run at full width. */
  take({ address, bytes }: ReplayRange): number {
    const start = roundUp(this.#used, 256) + address % 16;
    if (start + bytes > this.#mapped) {
      const more = {
        address: this.#base + this.#mapped,
        bytes: roundUp(start + bytes - this.#mapped, GROWTH_BYTES),
      };
      this.onGrowth(more.bytes);
      this.slots.map(more.address, more.bytes);
      this.#mappings.push(more);
      this.#mapped += more.bytes;
    }
    this.#used = start + bytes;
    return this.#base + start;
  }

  giveAllBack(): void {
    this.#used = 0;
  }

  /** Unmaps what the current launch has not taken. */
  releaseUnused(): void {
    const unused = this.#mappings.filter(({ address }) => address >= this.#base + this.#used);
    if (unused.length === 0) return;
    this.waitForIdle();
    for (const { address, bytes } of this.#mappings.splice(-unused.length)) {
      this.device.unmap(address, bytes);
      this.#mapped -= bytes;
    }
  }
}
