/**
 * Finds the first work whose results depend on one block's unwritten bytes. Until then, a world in
 * which they hold zeros and one in which they hold a pattern differ in those bytes alone, so each
 * launch that can reach the block is simply tried in both.
 */
import {
  argumentAt,
  type Block,
  blockFacts,
  callFacts,
  endOf,
  type Finding,
  type LaunchFacts,
  overlap,
} from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import { type KernelRun, type Replayer, sourceSpanOf, spansOf, Trial } from "../../replay/mod.ts";
import type { Event } from "../../trace/mod.ts";
import { Attempts } from "../attempts.ts";
import { factsOf } from "../ledger.ts";
import type { Passes, Task } from "../protocol.ts";
import { FreshMemory, getsPattern } from "./fill.ts";
import { type PassInspector, reachOf } from "./pass.ts";

export class Blame implements PassInspector<"blame"> {
  readonly wantsReferences = true;
  readonly #fresh: FreshMemory;
  /** With a 1 for each byte that nothing has written. */
  #suspect: { block: Block; unwritten: Uint8Array } | undefined;
  #finding: Finding<number> | undefined;

  constructor(
    private readonly replayer: Replayer,
    private readonly task: Task,
    private readonly asks: Passes["blame"]["asks"],
  ) {
    this.#fresh = new FreshMemory(replayer, (block) => {
      if (block.allocated.event === asks.filling.to) {
        this.#suspect = { block, unwritten: new Uint8Array(block.bytes).fill(1) };
      } else this.#unwrittenIn(block)?.fill(0);
      return getsPattern(block, asks.filling) ? asks.filling.pattern : 0;
    });
  }

  launch(run: KernelRun, execute: () => void): void {
    this.#fresh.step();
    if (
      this.#suspect && !this.#finding &&
      this.#dependsOnFill(run, this.#suspect.block, this.#suspect.unwritten)
    ) {
      const { block } = this.#suspect;
      const word = run.references.find(({ value }) => overlap({ address: value, bytes: 1 }, block));
      const place = word && argumentAt(run.kernel, word.offset)!;
      this.#blame(
        factsOf(run),
        place && { index: place.index, offset: place.offset, address: word.value },
      );
    }
    execute();
  }

  event(event: Event): void {
    this.#fresh.step(event);
    if (event.status !== 0) return;
    if (event.op === "readback") this.#read(event, sourceSpanOf(event));
    else if (event.op === "upload" || event.op === "copy" || event.op === "fill") {
      const { read, written } = spansOf(event);
      if (read) this.#read(event, read);
      this.#unwrittenIn(written)?.fill(0);
    }
  }

  isDone({ number }: Event): boolean {
    return this.#finding !== undefined || number > this.asks.until;
  }

  answer(): Finding<number> | undefined {
    return this.#finding;
  }

  #read(event: Event & { stream: bigint }, span: Range): void {
    if (this.#unwrittenIn(span)?.includes(1)) this.#blame(callFacts(event, null));
  }

  #blame(facts: LaunchFacts<number>, argument?: Finding["argument"]): void {
    this.#finding ??= {
      kind: "uninitialized-read",
      count: 1,
      ...facts,
      argument,
      block: blockFacts(this.#suspect!.block),
    };
  }

  #unwrittenIn(range: Range): Uint8Array | undefined {
    if (!this.#suspect || !overlap(range, this.#suspect.block)) return undefined;
    const { block, unwritten } = this.#suspect;
    return unwritten.subarray(
      Math.max(range.address - block.address, 0),
      endOf(range) - block.address,
    );
  }

  /** Also notes which bytes the launch writes. */
  #dependsOnFill(run: KernelRun, block: Block, unwritten: Uint8Array): boolean {
    const { pattern, to } = this.asks.filling;
    const bench = this.replayer.workbench(run);
    const [home] = bench.locate(block);
    const reach = reachOf(bench, run);
    if (
      home?.bytes !== block.bytes || !reach.some((range) => overlap(range, home)) ||
      !unwritten.includes(1)
    ) return false;
    bench.clear();
    const others = reach.filter((range) => !overlap(range, home));
    const trial = new Trial(bench, run, [home, ...reach]);
    const filled = bench.read(home).map((byte, at) => unwritten[at] ? pattern : byte);

    trial.launch();
    const [baseline, withZeros] = [trial.snapshot(others), bench.read(home)];
    trial.restore();
    trial.launch();
    // What varies by itself says nothing about the fill.
    const unstable = trial.differences(others, baseline);
    const isStable = bench.read(home).every((byte, at) => byte === withZeros[at]);
    trial.restore();

    bench.write(home.address, filled);
    const attempts = new Attempts(run, this.task.faults, () => bench.jobs.collect());
    const hasFaulted = attempts.variation(`fill/${to}/${pattern}`, () => trial.launch()) !==
      undefined;
    let differs = trial.differences(others, baseline).some((range) => !unstable.includes(range));
    bench.read(home).forEach((byte, at) => {
      if (unwritten[at] && byte === pattern && withZeros[at] === 0) return;
      unwritten[at] = 0;
      differs ||= isStable && byte !== withZeros[at];
    });
    trial.restore();
    return hasFaulted || differs;
  }
}
