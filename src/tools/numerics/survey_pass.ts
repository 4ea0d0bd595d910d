/** Looks for NaNs and infinities in the results alone, which costs next to nothing. */
import type { Pass, PassInspector, WorkerContext } from "../../engine/mod.ts";
import { isSameSourceCall, type Stacks } from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import type { KernelRun, Replayer } from "../../replay/mod.ts";
import type { Event, StreamEvent } from "../../trace/mod.ts";
import { formatOf, totalOf } from "./formats.ts";
import { countIn, hasBitsOfNaN, isSuspect, type Result, Results } from "./results.ts";

export interface Survey {
  /** The events of the copies that took such a value to the host. */
  copies: number[];
  /** How many lasting tensors held one. */
  tensors: number;
  /** How many results held nothing worse than minus infinity. */
  masks: number;
  /** The first event that took untyped bytes to the host that would be a NaN if they were floats. */
  untyped?: number;
}

export const SURVEY_PASS: Pass<undefined, Survey> = {
  name: "survey",
  start: (worker) => new Surveyor(worker),
};

class Surveyor implements PassInspector<Survey> {
  readonly wantsReferences = false;
  readonly #survey: Survey = { copies: [], tensors: 0, masks: 0 };
  readonly #replayer: Replayer;
  readonly #stacks: Stacks;
  readonly #results: Results;

  constructor(worker: WorkerContext) {
    this.#replayer = worker.replayer;
    this.#stacks = worker.requirements.stacks;
    this.#results = new Results(
      worker,
      (results) => this.#count(results),
      (address) => worker.replayer.model.memory.freedAt(address),
    );
  }

  launch(run: KernelRun, execute: () => void): void {
    this.#results.before(run.event);
    execute();
  }

  event(event: Event): void {
    this.#results.before(event);
  }

  afterEvent(event: Event): void {
    const untyped = this.#results.after(event);
    if (untyped.length === 0 || this.#survey.untyped !== undefined) return;
    if (this.#isScratch(untyped[0], event)) return;
    const { streams } = this.#replayer;
    streams.wait(streams.of(event as StreamEvent));
    const trials = this.#replayer.trialContextAt(untyped[0].address);
    if (hasBitsOfNaN(trials, untyped)) this.#survey.untyped = event.number;
  }

  finish(): void {
    this.#results.finish();
  }

  answer(): Survey {
    return this.#survey;
  }

  /** Whether a library reads part of its own workspace, where the largest integer has a NaN's bits. */
  #isScratch({ address, bytes }: Range, { stack }: Event): boolean {
    const block = this.#replayer.model.memory.ownerAt(address);
    return block !== undefined && bytes < block.bytes &&
      isSameSourceCall(this.#stacks.resolve(stack), this.#stacks.resolve(block.allocated.stack));
  }

  #count(results: Result[]): void {
    const { streams } = this.#replayer;
    // In the main pass, streams run side by side.
    if (results[0].copy) streams.wait(streams.of(results[0].copy));
    else streams.waitForAll();
    const counted = results.map((result) => {
      const trials = this.#replayer.trialContextAt(result.range.address);
      return {
        result,
        trials,
        counts: countIn(trials, result.range, formatOf(result.block.tensor)),
      };
    });
    for (const { result, trials, counts } of counted) {
      trials.measures.collect();
      if (!counts || totalOf(counts) === 0) continue;
      if (!isSuspect(result, counts)) this.#survey.masks++;
      else if (!result.copy) this.#survey.tensors++;
      else if (this.#survey.copies.at(-1) !== result.copy.number) {
        this.#survey.copies.push(result.copy.number);
      }
    }
  }
}
