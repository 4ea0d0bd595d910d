/**
 * A pointer need not lie in the block that it serves: it may mark that block's end, or be aimed just
 * before it. Each test here adds a lesson when it finds one.
 */
import { type Block, endOf, type Reference } from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import type { KernelRun, Workbench } from "../../replay/mod.ts";
import type { Lessons } from "../ledger.ts";
import type { Laboratory } from "./laboratory.ts";
import type { Unit } from "./plan.ts";
import { SIDES } from "./shadow.ts";

/** How far before its block a pointer may be aimed, as for indexes that start at 1. */
const BIAS_BYTES = 4096;
/** The widest element. */
const TOP_BYTES = 16;

export class Ownership {
  constructor(
    private readonly bench: Workbench,
    private readonly laboratory: Laboratory,
    private readonly run: KernelRun,
    private readonly lessons: Lessons,
  ) {}

  /**
   * One past a block is also the start of what lies next to it. A word that `movesAlone` is followed
   * itself, and any other is a bound for another word. `suspect` narrows the search.
   */
  areEnds(words: Reference[], movesAlone: boolean, suspect?: Unit): boolean {
    const { references } = this.run;
    const ends = words.filter((word) => {
      const block = this.bench.blockAt(word.value - 1);
      const isRelated = !suspect || suspect.block === block || suspect.words.includes(word);
      if (
        !block || endOf(block) !== word.value || !isRelated ||
        this.lessons.endOffsets.includes(word.offset)
      ) return false;
      if (word.kind === "block" && word.block === block) return false;
      const starts = references.filter((it) => it.kind === "block" && it.block === block);
      if (!this.#staysWithin(block, [...starts, word])) return false;
      if (!movesAlone) return starts.length > 0;
      // It may be the next block's start, with a bad index. A walk backwards uses the top and goes deep.
      const upperHalf = {
        ...block,
        address: endOf(block) - (block.bytes >> 1),
        bytes: block.bytes >> 1,
      };
      const withoutTop = { ...block, bytes: Math.max(block.bytes - TOP_BYTES, 1) };
      return [upperHalf, withoutTop].every((part) => !this.#staysWithin(part, [word]));
    });
    this.lessons.endOffsets.push(...ends.map((word) => word.offset));
    return ends.length > 0;
  }

  /** Words that are aimed a little before the block at `next`, and used only inside it. */
  areBiased(words: Reference[], next: number, own: Range | undefined): boolean {
    const block = this.bench.blockAt(next);
    const isNear = ({ value }: Reference): boolean =>
      value !== own?.address && value < next && next - value <= BIAS_BYTES;
    if (!block || !words.every(isNear) || !this.#staysWithin(block, words)) return false;
    for (const { offset } of words) {
      this.lessons.leftAlone[offset] = "a pointer that is aimed before its block";
    }
    return true;
  }

  #staysWithin(block: Block, words: Reference[]): boolean {
    const [range] = this.bench.locate(block);
    const unit = { block, range, words };
    return range?.bytes === block.bytes &&
      SIDES.every((side) => !this.laboratory.guard(unit, side));
  }
}
