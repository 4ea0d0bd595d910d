/** What a launch says about the program's intent: constants that are not finite, and scalers' tests. */
import { type Block, candidateWords, type Stacks } from "../../model/mod.ts";
import type { KernelRun } from "../../replay/mod.ts";
import type { Tensor } from "../../trace/mod.ts";
import { type Counts, formatOf, totalOf } from "./formats.ts";

/** The kernels and functions with which PyTorch, Megatron, Apex and DeepSpeed test gradients. */
const SCALER_CHECK = /non_finite_check|unscale|has_overflow|has_inf_or_nan|check_overflow/;

/** NaNs, positive infinities and negative ones, by the top 16 bits of a value whose others are 0. */
const FLOAT32 = [[0x7fc0, 0xffc0], [0x7f80], [0xff80]];
const FLOAT64 = [[0x7ff8, 0xfff8], [0x7ff0], [0xfff0]];
const FLOAT16 = [[0x7e00, 0xfe00, 0x7fff], [0x7c00], [0xfc00]];
const NARROW: Partial<Record<Tensor["dtype"], number[][]>> = {
  float16: FLOAT16,
  complex32: FLOAT16,
  bfloat16: FLOAT32,
};

export class ScalerChecks {
  readonly #known = new Map<string, boolean>();

  constructor(private readonly stacks: Stacks) {}

  has({ kernel, event }: KernelRun): boolean {
    const key = `${event.kernel} ${event.stack}`;
    if (!this.#known.has(key)) {
      const names = [kernel.name, ...this.stacks.resolve(event.stack).map((it) => it.function)];
      this.#known.set(key, names.some((name) => SCALER_CHECK.test(name)));
    }
    return this.#known.get(key)!;
  }
}

/**
 * Whether the launch has the one kind of value that it wrote as an argument. A product of matrices
 * may have it too, as a bound for its activation, so a launch with several float inputs does not count.
 * A fill does: its other blocks are those of stale pointers in its structs.
 */
export function asksFor(
  { kernel, references, event: { parameters } }: KernelRun,
  blocks: Block[],
  { block: { tensor }, counts }: { block: Block; counts: Counts },
): boolean {
  const kind = counts.indexOf(totalOf(counts));
  const hasInputs = blocks.filter((it) => formatOf(it.tensor)).length > 2;
  if (kind < 0 || hasInputs && !/fill/i.test(kernel.name)) return false;
  const halves = new Uint16Array(parameters.slice(0, parameters.length & ~1).buffer);
  for (const { offset, value } of candidateWords(parameters)) {
    if (offset % 8 !== 0 || value < 2 ** 40) continue;
    // A pointer's bits often look like such a value. A word that points at no known memory may be a
    // float, with the top of an old pointer as its padding.
    const start = references.some((it) => it.offset === offset) ? 0 : 2;
    halves.fill(0, offset / 2 + start, offset / 2 + 4);
  }
  // So do a size's low bits.
  const isInInteger = (at: number): boolean =>
    kernel.parameters.some(({ offset, bytes }) =>
      offset === 2 * at && bytes === 4 && halves[at + 1] === 0
    );
  const endsValue = (at: number, length: number): boolean =>
    (at + 1) % length === 0 && halves.subarray(at + 1 - length, at).every((it) => it === 0);
  return halves.some((half, at) =>
    NARROW[tensor!.dtype]?.[kind].includes(half) && !isInInteger(at) ||
    FLOAT32[kind].includes(half) && endsValue(at, 2) ||
    FLOAT64[kind].includes(half) && endsValue(at, 4)
  );
}
