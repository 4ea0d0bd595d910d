/** Tells the pointers that a kernel follows from stale bytes that only look like pointers. */
import { type KernelRun, type Replayer, Trial } from "../../replay/mod.ts";
import type { Event } from "../../trace/mod.ts";
import { Attempts } from "../attempts.ts";
import { patched } from "../guard/plan.ts";
import type { Task, WordPlace } from "../protocol.ts";
import { type PassInspector, reachOf } from "./pass.ts";

export class Follow implements PassInspector<"follow"> {
  readonly wantsReferences = true;
  readonly #followed: boolean[];
  readonly #byEvent: Map<number, number[]>;
  readonly #lastEvent: number;

  constructor(
    private readonly replayer: Replayer,
    private readonly task: Task,
    private readonly words: WordPlace[],
  ) {
    this.#followed = words.map(() => false);
    this.#byEvent = Map.groupBy(words.keys(), (index) => words[index].event);
    this.#lastEvent = words.reduce((last, word) => Math.max(last, word.event), 0);
  }

  launch(run: KernelRun, execute: () => void): void {
    for (const index of this.#byEvent.get(run.event.number) ?? []) {
      const { node, offset } = this.words[index];
      if (node === run.node) this.#followed[index] = this.#faultsWithout(run, offset);
    }
    execute();
  }

  isDone({ number }: Event): boolean {
    return number > this.#lastEvent;
  }

  answer(): boolean[] {
    return this.#followed;
  }

  #faultsWithout(run: KernelRun, offset: number): boolean {
    const bench = this.replayer.workbench(run);
    bench.clear();
    const trial = new Trial(bench, run, reachOf(bench, run));
    const attempts = new Attempts(run, this.task.faults, () => bench.jobs.collect());
    const parameters = patched(run, [], run.references.filter((word) => word.offset === offset));
    const fault = attempts.variation(`follow/${offset}`, () => trial.launch(parameters));
    trial.restore();
    return fault !== undefined;
  }
}
