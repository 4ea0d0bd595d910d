/** Examines those links of the trails that were not examined while they were traced. */
import type { Pass, PassInspector, WorkerContext } from "../../engine/mod.ts";
import { exactAccessesOf, overlap } from "../../model/mod.ts";
import { FreshMemory, type KernelRun, OutOfMemory, Trial } from "../../replay/mod.ts";
import type { Event } from "../../trace/mod.ts";
import { examine, type Examined, worstOf } from "./examination.ts";
import { ReachedBlocks } from "./reached_blocks.ts";
import type { Link } from "./trails.ts";
import { firstOffset, type Typed } from "./values.ts";

interface Asks {
  links: (Link & { isFirst: boolean })[];
  followsPointers: boolean;
}

/** It answers for each link that it has reached. */
export const EXAMINE_PASS: Pass<Asks, Examined[]> = {
  name: "examine-nan",
  start: (worker, asks) => new Examiner(worker, asks),
};

class Examiner implements PassInspector<Examined[]> {
  readonly wantsReferences = true;
  readonly #examined: Examined[];
  readonly #fresh: FreshMemory;
  readonly #reached: ReachedBlocks;
  readonly #until: number;

  constructor(private readonly worker: WorkerContext, private readonly asks: Asks) {
    this.#fresh = new FreshMemory(worker.replayer, worker.requirements);
    this.#reached = new ReachedBlocks(asks.followsPointers);
    this.#examined = asks.links.map(() => ({}));
    this.#until = Math.max(...asks.links.map(({ facts }) => facts.event));
  }

  launch(run: KernelRun, execute: () => void): void {
    for (const it of this.#fresh.beforeLaunch(run)) this.#fresh.fill(it, 0);
    this.#reached.note(run);
    this.asks.links.forEach(({ position, block, isFirst, isFromArgument }, index) => {
      if (position !== run.position) return;
      const trials = this.worker.replayer.trialContext(run);
      trials.clear();
      try {
        this.#examined[index] = examine(trials, {
          run,
          trial: new Trial(trials, run, trials.reachOf(run)),
          reached: this.#reached,
          output: block as Typed,
          isFirst,
          isFromArgument,
        });
      } catch (error) {
        // The finding stands without these details.
        if (!(error instanceof OutOfMemory)) throw error;
      }
      trials.releaseMemory();
    });
    execute();
  }

  event(event: Event): void {
    for (const it of this.#fresh.beforeEvent(event)) this.#fresh.fill(it, 0);
  }

  afterEvent(event: Event): void {
    this.asks.links.forEach(({ facts, position, block, counts, isFirst }, index) => {
      if (!isFirst || position !== undefined || facts.event !== event.number) return;
      const isWriter = event.op === "hostWrite" ||
        exactAccessesOf(event).some(({ range }) => overlap(range, block));
      if (!isWriter) return;
      const trials = this.worker.replayer.trialContextAt(block.address);
      this.#examined[index] = { offset: firstOffset(trials, block as Typed, worstOf(counts)) };
    });
  }

  isDone({ number }: Event): boolean {
    return number > this.#until;
  }

  answer(): Examined[] {
    return this.#examined;
  }
}
