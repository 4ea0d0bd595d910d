/** Says when floats become a result: they go to the host, or their tensor has outlived a step. */
import type { WorkerContext } from "../../engine/mod.ts";
import { type Steps, stepsOf } from "../../inspect/mod.ts";
import { type Block, endOf, exactAccessesOf, isHostVisible } from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import type { NonFiniteBits, Replayer, Sums, TrialContext } from "../../replay/mod.ts";
import type { Event, RecordedAddress, StreamEvent } from "../../trace/mod.ts";
import { type Counts, formatOf, totalOf, usualNaNsIn } from "./formats.ts";

export interface Result {
  block: Block;
  range: Range;
  /** The copy that takes it to the host. Without one, it is a whole tensor that has lasted. */
  copy: StreamEvent | undefined;
}

/**
 * Minus infinity is how masks are written, so it counts only where it is all that the host gets. It
 * also does in an extract, whose readbacks are gtrace's own, and which lacks the work that it led to.
 */
export function isSuspect({ block, range, copy }: Result, counts: Counts): boolean {
  const elements = 8 * range.bytes / formatOf(block.tensor)!.bits;
  if (totalOf(counts) > counts[2]) return true;
  return copy !== undefined && counts[2] >= (copy.call === 0 ? 1 : elements);
}

/** Queues the count. Undefined if the range is not all in memory, or cuts through an element. */
export function countIn(
  trials: TrialContext,
  range: Range,
  format: NonFiniteBits | undefined,
): Sums | undefined {
  const [home] = trials.locate(range);
  const isWhole = format && home?.bytes === range.bytes && range.address % (format.bits / 8) === 0;
  return isWhole ? trials.measures.countNonFinite(home, format) : undefined;
}

/** Waits, and says whether these untyped bytes would be a NaN if they were floats. */
export function hasBitsOfNaN(trials: TrialContext, ranges: Range[]): boolean {
  const counts = ranges.flatMap((range) => trials.locate(range)).flatMap((home) =>
    usualNaNsIn(home.bytes).map((bits) => trials.measures.countNonFinite(home, bits))
  );
  trials.measures.collect();
  return counts.some(([count]) => count > 0);
}

export class Results {
  readonly steps: Steps;
  readonly #replayer: Replayer;
  /** The blocks of floats, each with the step in which it was allocated. */
  readonly #live = new Map<RecordedAddress, { block: Block; step: number }>();
  /** Sidecars' blocks are deleted before an event, and not by one. */
  #deleted: RecordedAddress[] = [];
  #step = 0;
  #ended = 0;

  constructor(
    { replayer, chunk, requirements }: WorkerContext,
    private readonly onResults: (results: Result[]) => void,
    /** For an address in a graph's pool at which no block is live. */
    private readonly graphOutputAt: (address: RecordedAddress) => Block | undefined,
  ) {
    this.steps = stepsOf(chunk, requirements.stacks);
    this.#replayer = replayer;
    replayer.model.memory.onDeclared.push(({ address }, block) => {
      if (!block) this.#deleted.push(address);
      else this.#add(block);
    });
  }

  /** Counts the starts of steps so far. */
  get step(): number {
    return this.#step;
  }

  /** The live blocks of floats. */
  get blocks(): Block[] {
    return [...this.#live.values()].map(({ block }) => block).filter(({ freed }) => !freed);
  }

  /** Whether a block is from before the current step. */
  isOld(block: Block): boolean {
    const live = this.#live.get(block.address);
    return live?.block === block && live.step < this.#step;
  }

  /** Call it before each event and launch. */
  before(event: Event): void {
    const { starts, ends } = this.steps;
    if (event.number > ends[this.#ended]) this.#end(event.number);
    while (event.number >= starts[this.#step]) this.#step++;
    for (const address of this.#deleted.splice(0)) this.#free(address);
    if (event.op === "freeBlock") this.#free(event.address);
    else if (event.op === "allocateBlock" && event.bytes > 0 && formatOf(event.tensor)) {
      this.#add(this.#replayer.model.memory.blockAt(event.address)!);
    }
  }

  /** Call it after each event. Returns what the event took to the host, if that has no type. */
  after(event: Event): Range[] {
    if (event.op !== "readback" && event.op !== "copy") return [];
    const { memory } = this.#replayer.model;
    const target = event.op === "copy" && memory.segmentAt(event.target);
    const [read] = exactAccessesOf(event);
    if (!read || event.op === "copy" && !(target && isHostVisible(target))) return [];
    const block = memory.ownerAt(event.source) ??
      (memory.segmentAt(event.source)?.isGraphPool ? this.graphOutputAt(event.source) : undefined);
    // The gaps between rows stay on the device.
    const rows = read.range.bytes > event.width * event.rows * event.layers && event.layers === 1
      ? Array.from({ length: event.rows }, (_, row) => (
        { address: event.source + row * event.sourcePitch, bytes: event.width }
      ))
      : [read.range];
    if (!block?.tensor || endOf(read.range) > endOf(block)) return rows;
    if (formatOf(block.tensor)) {
      this.onResults(rows.map((range) => ({ block, range, copy: event })));
    }
    return [];
  }

  finish(): void {
    if (this.#ended < this.steps.ends.length) this.#end(Infinity);
  }

  #add(block: Block): void {
    if (!formatOf(block.tensor)) return;
    // A sidecar may delete a block and add another at its address between two events.
    if (this.#deleted.includes(block.address)) {
      this.#deleted = this.#deleted.filter((it) => it !== block.address);
      this.#free(block.address);
    }
    this.#live.set(block.address, { block, step: this.#step });
  }

  /** What is live after the last work of a test or of the run has outlived it. */
  #end(now: number): void {
    while (now > this.steps.ends[this.#ended]) this.#ended++;
    for (const [address, { block }] of this.#live) {
      // Its whole segment has gone.
      if ((block.freed?.event ?? now) < now) this.#live.delete(address);
    }
    this.#report([...this.#live.values()].map(({ block }) => block));
  }

  /** A variable is often kept until the next step sets it again, so a block must see two steps start. */
  #free(address: RecordedAddress): void {
    const live = this.#live.get(address);
    this.#live.delete(address);
    const hasLasted = live && this.#step - live.step >= 2;
    if (hasLasted && this.#ended < this.steps.ends.length) this.#report([live.block]);
  }

  #report(blocks: Block[]): void {
    if (blocks.length > 0) {
      this.onResults(blocks.map((block) => ({ block, range: block, copy: undefined })));
    }
  }
}
