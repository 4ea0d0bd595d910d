/** The flight recorder's disk: which chunks go, and when. */
import type { DiskBudget, Dropped } from "../../trace/mod.ts";
import type { ChunkOutput } from "../chunk_output.ts";
import type { ProcessChunks } from "../process_chunks.ts";
import { PieceSet } from "./piece_set.ts";

/** A pack with less than this share in use is emptied, so packs hold at most twice what is needed. */
const WORTH_EMPTYING = 0.5;
/** Of those that failed, and again of those that may have. A job can have thousands of either. */
const FAILURES_KEPT = 16;

export class Retention {
  /** The processes that did not end well, and of which nothing is left. */
  readonly dropped: Dropped[] = [];
  /** With the time at which each ended, if it has. Those are in the order of that time. */
  readonly #processes = new Map<ProcessChunks, number | undefined>();
  #mayCompact = false;

  constructor(private readonly budget: DiskBudget, private readonly keptMs: number) {}

  add(process: ProcessChunks): void {
    this.#processes.set(process, undefined);
  }

  noteEnd(process: ProcessChunks): void {
    this.#processes.delete(process);
    this.#processes.set(process, performance.now());
  }

  /** As a snapshot begins. The newest chunk always stays, until the snapshot is whole and beyond. */
  dropOld(process: ProcessChunks): void {
    const since = performance.now() - this.keptMs;
    const first = process.chunks.findLastIndex((chunk) => chunk.startedAt <= since);
    if (first > 0) this.#drop(process, first);
  }

  /** Does a little of what is due. Returns whether there may be more. */
  tidy(): boolean {
    // One that failed is what the flight recorder is for.
    for (const [fate, processes] of Map.groupBy(this.#longGone(), ({ fate }) => fate)) {
      for (const process of fate === "well" ? processes : processes.slice(0, -FAILURES_KEPT)) {
        this.#drop(process, process.chunks.length);
      }
    }
    return this.#mayCompact &&= this.budget.compact(WORTH_EMPTYING);
  }

  /** Frees some disk, at the price of history if it must. Returns false if nothing can go. */
  makeRoom(): boolean {
    if (this.budget.compact(1)) return true;
    let oldest: [ProcessChunks, ChunkOutput] | undefined;
    for (const [process, endedAt] of this.#processes) {
      const [chunk, next] = process.chunks;
      const mayGo = next || chunk && endedAt !== undefined && process.fate === "well";
      if (mayGo && chunk.startedAt < (oldest?.[1].startedAt ?? Infinity)) oldest = [process, chunk];
    }
    const gone = this.#longGone();
    const process = oldest?.[0] ?? gone.find(({ fate }) => fate !== "failed") ?? gone[0];
    if (process) this.#drop(process, 1);
    return process !== undefined;
  }

  /** Those that ended before the stretch that is kept, while others go on. The earliest is first. */
  #longGone(): ProcessChunks[] {
    if (!this.#processes.values().some((endedAt) => endedAt === undefined)) return [];
    const since = performance.now() - this.keptMs;
    return [...this.#processes].filter(([, endedAt]) => (endedAt ?? Infinity) <= since)
      .map(([process]) => process);
  }

  #drop(process: ProcessChunks, count: number): void {
    for (const chunk of process.chunks.splice(0, count)) chunk.folder.remove();
    if (process.chunks.length === 0) {
      this.#processes.delete(process);
      const { ring: { pid }, rank, exitCode: code, deviceError, fate } = process;
      if (process.count > 0 && fate !== "well") this.dropped.push({ pid, rank, code, deviceError });
    }
    const needed = [...this.#processes.keys()].flatMap((it) => it.neededPieces());
    this.budget.packs.keepOnly(PieceSet.joined(needed));
    this.#mayCompact = true;
  }
}
