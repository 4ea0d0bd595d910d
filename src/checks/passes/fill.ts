/** Replays with fresh memory filled, and digests what the program would have read back. */
import { hashPieces } from "../../../ffi/bridge.ts";
import type { Block } from "../../model/mod.ts";
import { type KernelRun, type Replayer, sourceOf } from "../../replay/mod.ts";
import type { Event } from "../../trace/mod.ts";
import type { Filling, Passes } from "../protocol.ts";
import type { PassInspector } from "./pass.ts";

export function getsPattern({ allocated: { event, stack } }: Block, filling: Filling): boolean {
  return event !== null && event < filling.to && !filling.exempt.includes(stack);
}

/** Fills each allocation whose contents the program may not rely on. */
export class FreshMemory {
  /** An allocation is seen before it has memory, so its fill waits for the next event. */
  #waiting: { block: Block; device: number; pattern: number } | undefined;

  constructor(
    private readonly replayer: Replayer,
    private readonly patternFor: (block: Block) => number,
  ) {}

  /** Call it before each launch and each other event. */
  step(event?: Event): void {
    const { model, transfers, streams, gpus } = this.replayer;
    if (this.#waiting) {
      const { block, device, pattern } = this.#waiting;
      const fill = {
        target: block.address,
        targetPitch: 0,
        width: block.bytes,
        rows: 1,
        element: 1,
        value: pattern,
      };
      this.#waiting = undefined;
      if (this.replayer.backing.covers(block)) {
        transfers.fill(fill as Event & { op: "fill" }, streams.ownLane(gpus.standIn(device)));
      }
    }
    const isFresh = event?.op === "allocateBlock" ||
      event?.op === "allocate" && ["device", "pooled"].includes(event.memory);
    if (!isFresh || event.status !== 0) return;
    const segment = model.memory.segmentAt(event.address);
    // A graph's pool keeps its contents while the allocator reports its blocks free and taken.
    if (!segment || segment.isGraphPool || model.graphs.capturing.size > 0) return;
    const block = event.op === "allocate" ? segment : model.memory.blockAt(event.address);
    if (block) this.#waiting = { block, device: segment.device, pattern: this.patternFor(block) };
  }
}

export class Fill implements PassInspector<"fill"> {
  readonly wantsReferences = false;
  readonly #answer: Passes["fill"]["answer"] = { digests: {}, allocations: [] };
  readonly #fresh: FreshMemory;

  constructor(
    private readonly replayer: Replayer,
    filling: Filling,
    private readonly until: number,
  ) {
    this.#fresh = new FreshMemory(replayer, (block) => {
      if (!getsPattern(block, filling)) return 0;
      this.#answer.allocations.push({
        event: block.allocated.event!,
        stack: block.allocated.stack,
      });
      return filling.pattern;
    });
  }

  launch(_: KernelRun, execute: () => void): void {
    this.#fresh.step();
    execute();
  }

  event(event: Event): void {
    this.#fresh.step(event);
    if (event.op !== "readback" || event.status !== 0) return;
    const { transfers, streams } = this.replayer;
    const bytes = transfers.download(
      transfers.place(sourceOf(event), event),
      event,
      streams.laneOf(event),
    );
    this.#answer.digests[event.number] = hashPieces(hashPieces(bytes)).toHex();
  }

  isDone({ number }: Event): boolean {
    return number > this.until;
  }

  answer(): Passes["fill"]["answer"] {
    return this.#answer;
  }
}
