import { endOf } from "../../model/mod.ts";
import { type Range, RangeMap } from "../../regions/mod.ts";

/** A set of bytes, at replay's addresses. */
export class ByteSet {
  readonly #ranges = new RangeMap<Range>();

  touches({ address, bytes }: Range): boolean {
    return this.#ranges.size > 0 && this.#ranges.overlapping(address, bytes).length > 0;
  }

  /** Whether this very range has been added, and is whole. */
  has({ address, bytes }: Range): boolean {
    return this.#ranges.get(address)?.bytes === bytes;
  }

  add(range: Range): void {
    if (this.has(range)) return;
    this.remove(range);
    this.#ranges.add({ address: range.address, bytes: range.bytes });
  }

  remove(range: Range): void {
    for (const old of this.#ranges.overlapping(range.address, range.bytes)) {
      this.#ranges.delete(old.address);
      for (const [address, end] of [[old.address, range.address], [endOf(range), endOf(old)]]) {
        if (address < end) this.#ranges.add({ address, bytes: end - address });
      }
    }
  }
}
