/** The blocks that work is given. */
import type { Block } from "../../model/mod.ts";
import { RangeMap } from "../../regions/mod.ts";
import type { KernelRun, TrialContext } from "../../replay/mod.ts";
import type { RecordedAddress } from "../../trace/mod.ts";

/**
 * A graph's output may be in no live block, as under torch.compile and in servers that share one pool
 * among many graphs. It is then the block that a node used last at that address.
 */
export class ReachedBlocks {
  readonly #ofGraphs = new RangeMap<Block>();

  constructor(private readonly followsPointers: boolean) {}

  /** Call it for each launch, in order. */
  note({ node, references }: KernelRun): void {
    if (node === null) return;
    for (const word of references) {
      if (word.kind !== "block" || !word.segment.isGraphPool) continue;
      const { block } = word;
      if (this.#ofGraphs.get(block.address) === block) continue;
      for (const { address } of this.#ofGraphs.overlapping(block.address, block.bytes)) {
        this.#ofGraphs.delete(address);
      }
      this.#ofGraphs.add(block);
    }
  }

  ofGraphAt(address: RecordedAddress): Block | undefined {
    return this.#ofGraphs.containing(address);
  }

  /** Following stored pointers takes a wait. */
  of(run: KernelRun, trials: TrialContext, followsPointers = this.followsPointers): Block[] {
    const blocks = run.references.flatMap((word) => {
      if (word.kind === "block") return word.block;
      return word.kind === "unbounded" && this.ofGraphAt(word.value) || [];
    });
    const stored = followsPointers && trials.follow(run, trials.directReachOf(run)).pointers || [];
    return [...new Set([...blocks, ...stored.flatMap(({ value }) => trials.blockAt(value) ?? [])])];
  }
}
