/**
 * A trial runs one launch under a variation, compares, and restores, so that later events see
 * memory as a plain replay would have left it.
 */
import type { KernelRun } from "../inspector.ts";
import type { ReplayRange } from "../memory/address_map.ts";
import type { Answer } from "./jobs.ts";
import type { TrialContext } from "./trial_context.ts";

export class Trial {
  readonly #saved: number[];
  /** The scans for pointers that were made while saving. */
  readonly scans: Answer[];

  /** Saves `kept`, which must hold all that the launch can write in place. */
  constructor(
    private readonly trials: TrialContext,
    private readonly run: KernelRun,
    readonly kept: ReplayRange[],
  ) {
    this.#saved = kept.map((range) => trials.scratch.take(range));
    this.scans = kept.map(({ address, bytes }, index) =>
      trials.jobs.scan(address, bytes, this.#saved[index])
    );
  }

  /** Queues the launch with these arguments. */
  launch(parameters: Uint8Array = this.run.parameters): void {
    this.trials.launch(this.run, parameters);
  }

  /** Puts back what was saved, or a snapshot of all the kept ranges. */
  restore(copies = this.#saved): void {
    const { jobs } = this.trials;
    if (this.kept.length === 0) return;
    jobs.submit();
    this.kept.forEach(({ address, bytes }, index) => jobs.copy(copies[index], address, bytes));
    jobs.submit();
  }

  /** Copies the ranges as they are now. Returns where each copy is. */
  snapshot(
    ranges: ReplayRange[],
    copies = ranges.map((range) => this.trials.scratch.take(range)),
  ): number[] {
    ranges.forEach(({ address, bytes }, index) =>
      this.trials.jobs.copy(address, copies[index], bytes)
    );
    this.trials.jobs.submit();
    return copies;
  }

  /** Waits, and returns the ranges that differ from their copies in a snapshot. */
  differences(ranges: ReplayRange[], snapshot: number[]): ReplayRange[] {
    const { jobs } = this.trials;
    const answers = ranges.map(({ address, bytes }, index) =>
      jobs.compare(address, snapshot[index], bytes)
    );
    jobs.collect();
    return ranges.filter((_, index) => answers[index].hit);
  }

  /** For one of the kept ranges. The answer comes with the next `collect`. */
  compareWithSaved(range: ReplayRange): Answer {
    const saved = this.#saved[this.kept.indexOf(range)];
    return this.trials.jobs.compare(range.address, saved, range.bytes);
  }

  /** Waits, and returns the kept ranges that the launch has changed. */
  changes(): ReplayRange[] {
    return this.differences(this.kept, this.#saved);
  }
}
