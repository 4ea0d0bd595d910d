/** Makes inputs out of others. The same seed gives the same ones. */
import { Buffer } from "node:buffer";

const MAX_INPUT_BYTES = 1 << 18;
const NUMBERS = [0n, 1n, 2n, 7n, 255n, 1024n, 65535n, 1n << 20n, 1n << 31n, 1n << 32n, 1n << 53n];
const TOKENS = [
  ...`" \\ { } [ ] , : * - . / .. \0 \n \x1b \ufeff null true [] {} "" -1 0 1e99 0.5`.split(" "),
  ...`9007199254740993 4294967295 "__proto__" "constructor" "\\ud800" nan`.split(" "),
];
/** A JSON string, number or literal. */
const VALUE = /"[^"]*"|-?\d[\d.]*|null|true|false/g;

/** Cuts an input into parts that can be moved about, such as events or lines. */
export type Split = (input: Uint8Array) => Uint8Array[];

export class Mutator {
  #state: number;

  constructor(seed: number, private readonly split?: Split) {
    this.#state = seed;
  }

  below(limit: number): number {
    this.#state = Math.imul(this.#state, 1664525) + 1013904223 >>> 0;
    return Math.floor(this.#state / 2 ** 32 * limit);
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)];
  }

  /** Some of its changes take from another input of the corpus. */
  next(corpus: Uint8Array[]): Uint8Array {
    let input: Buffer = Buffer.from(this.pick(corpus));
    for (let left = 1 + this.below(1 << this.below(4)); left > 0; left--) {
      input = this.#change(input, this.pick(corpus));
    }
    return new Uint8Array(input.subarray(0, MAX_INPUT_BYTES));
  }

  #change(input: Buffer, other: Uint8Array): Buffer {
    // Headers come first, and steer the most.
    const at = this.below(this.below(8) === 0 ? Math.min(input.length, 128) : input.length);
    const replace = (bytes: number, piece: Uint8Array | string): Buffer =>
      Buffer.concat([input.subarray(0, at), Buffer.from(piece), input.subarray(at + bytes)]);
    const overwrite = (piece: Uint8Array): Buffer => (Buffer.from(piece).copy(input, at), input);
    const from = this.below(other.length);
    switch (this.below(12)) {
      case 0:
        return overwrite(Uint8Array.of(input[at] ^ 1 << this.below(8)));
      case 1:
        return overwrite(Uint8Array.of(input[at] + this.below(9) - 4));
      case 2:
      case 3: {
        const number = BigInt64Array.of(this.pick(NUMBERS) - BigInt(this.below(2)));
        return overwrite(new Uint8Array(number.buffer, 0, 1 << this.below(4)));
      }
      case 4:
        return overwrite(other.subarray(from, from + (4 << this.below(2))));
      case 5:
        return replace(this.pick([1, 8, 64, input.length]), "");
      case 6:
        return replace(this.below(2), this.pick(TOKENS).repeat(this.pick([1, 1, 1, 3000])));
      case 7:
        return replace(0, other.subarray(from, from + this.below(200)));
      case 8:
      case 9:
        return this.#changeValue(input, other);
      default:
        return this.split ? this.#movePart(this.split(input), this.split(other)) : input;
    }
  }

  /** Keeps JSON valid, so that what stands behind its parser is reached. */
  #changeValue(input: Buffer, other: Uint8Array): Buffer {
    const text = input.toString("latin1");
    const found = this.pick([...text.matchAll(VALUE)]);
    if (!found) return input;
    const values = this.below(2) ? Buffer.from(other).toString("latin1").match(VALUE) : null;
    const [before, after] = [text.slice(0, found.index), text.slice(found.index + found[0].length)];
    return Buffer.from(before + this.pick(values ?? TOKENS.slice(16)) + after, "latin1");
  }

  #movePart(parts: Uint8Array[], others: Uint8Array[]): Buffer {
    const source = this.pick([parts, others, []]);
    const from = this.below(source.length);
    const moved = source.slice(from, from + this.pick([1, 1, 5]));
    return Buffer.concat(parts.toSpliced(this.below(parts.length), this.below(2), ...moved));
  }
}
