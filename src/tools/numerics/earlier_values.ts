/** Blocks from before a span may hold values whose maker was not seen. */
import { type Block, isNumeric } from "../../model/mod.ts";
import type { TrialContext } from "../../replay/mod.ts";
import { formatOf, totalOf } from "./formats.ts";
import { countIn } from "./results.ts";
import type { Spread } from "./spread.ts";

export class EarlierValues {
  readonly #known = new WeakSet<Block>();

  constructor(private readonly spread: Spread) {}

  /** For a block that is allocated inside the span. */
  allocated(block: Block): void {
    this.#known.add(block);
  }

  /** Call it before work that is given the blocks. Returns what to do once the counts have come. */
  before(trials: TrialContext, blocks: Block[]): () => void {
    const met = blocks.filter((it) => !this.#known.has(it) && this.#known.add(it));
    const counts = met.map((block) => countIn(trials, block, formatOf(block.tensor)));
    return () =>
      met.forEach((block, at) => {
        if (!isNumeric(block.tensor)) this.spread.assumeEarlier(block, undefined);
        else if (counts[at] && totalOf(counts[at]) > 0) {
          this.spread.assumeEarlier(block, counts[at]);
        }
      });
  }
}
