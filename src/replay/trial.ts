/**
 * A trial runs one launch under a variation, compares, and restores, so that later events see
 * memory as a plain replay would have left it.
 */
import type { Range } from "../regions/mod.ts";
import type { KernelRun } from "./inspector.ts";
import type { Answer } from "./jobs.ts";
import type { Workbench } from "./workbench.ts";

export class Trial {
  readonly #saved: number[];
  /** The scans for pointers that were made while saving. */
  readonly scans: Answer[];

  /** Saves `kept`, which must hold all that the launch can write in place. */
  constructor(
    private readonly bench: Workbench,
    private readonly run: KernelRun,
    readonly kept: Range[],
  ) {
    this.#saved = kept.map((range) => bench.scratch.take(range));
    this.scans = kept.map(({ address, bytes }, index) =>
      bench.jobs.scan(address, bytes, this.#saved[index])
    );
  }

  /** Queues the launch with these arguments. */
  launch(parameters: Uint8Array = this.run.parameters): void {
    this.bench.launch(this.run, parameters);
  }

  restore(): void {
    const { jobs } = this.bench;
    if (this.kept.length === 0) return;
    jobs.submit();
    this.kept.forEach(({ address, bytes }, index) => jobs.copy(this.#saved[index], address, bytes));
    jobs.submit();
  }

  /** Copies the ranges as they are now. Returns where each copy is. */
  snapshot(
    ranges: Range[],
    copies = ranges.map((range) => this.bench.scratch.take(range)),
  ): number[] {
    ranges.forEach(({ address, bytes }, index) =>
      this.bench.jobs.copy(address, copies[index], bytes)
    );
    this.bench.jobs.submit();
    return copies;
  }

  /** Waits, and returns the ranges that differ from their copies in a snapshot. */
  differences(ranges: Range[], snapshot: number[]): Range[] {
    const { jobs } = this.bench;
    const answers = ranges.map(({ address, bytes }, index) =>
      jobs.compare(address, snapshot[index], bytes)
    );
    jobs.collect();
    return ranges.filter((_, index) => answers[index].hit);
  }

  /** For one of the kept ranges. The answer comes with the next `collect`. */
  compareWithSaved(range: Range): Answer {
    const saved = this.#saved[this.kept.indexOf(range)];
    return this.bench.jobs.compare(range.address, saved, range.bytes);
  }

  /** Waits, and returns the kept ranges that the launch has changed. */
  changes(): Range[] {
    return this.differences(this.kept, this.#saved);
  }
}
