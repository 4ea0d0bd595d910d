/** Looks for NaNs and infinities in the results alone, which costs next to nothing. */
import type { Pass, PassInspector, WorkerContext } from "../../engine/mod.ts";
import { isSameSourceCall, type Stacks } from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import type { KernelRun, Replayer, TrialContext } from "../../replay/mod.ts";
import type { Event, StreamEvent } from "../../trace/mod.ts";
import { type Counts, formatOf, totalOf } from "./formats.ts";
import { countIn, hasBitsOfNaN, isSuspect, type Result, Results } from "./results.ts";
import { type Span, SpanFinder } from "./spans.ts";

/** All live tensors are scanned where a step starts, if enough launches have run to outweigh that. */
const MIN_LAUNCHES_BETWEEN_SCANS = 256;
const SCANNED_BYTES_PER_LAUNCH = 4 << 20;
const MAX_WAIT_MS = 2000;

export interface Survey {
  /** The parts of the trace that have a result with a NaN or an infinity. */
  spans: Span[];
  /** The events of the copies that took such a value to the host. */
  copies: number[];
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
  readonly #survey: Omit<Survey, "spans"> = { copies: [], masks: 0 };
  readonly #spans = new SpanFinder();
  readonly #replayer: Replayer;
  readonly #stacks: Stacks;
  readonly #results: Results;
  #event = 0;
  #nextScan = MIN_LAUNCHES_BETWEEN_SCANS;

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
    this.event(run.event);
    execute();
  }

  event(event: Event): void {
    const { step } = this.#results;
    this.#event = event.number;
    this.#results.before(event);
    if (this.#results.step > step && this.#replayer.launcher.count >= this.#nextScan) {
      this.#scanLiveTensors();
    }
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
    return { ...this.#survey, spans: this.#spans.spans };
  }

  /** A kernel may be waiting for later work. Then the scans end, which only makes the spans longer. */
  #scanLiveTensors(): void {
    const { streams, launcher } = this.#replayer;
    const { blocks } = this.#results;
    if (!streams.endsWithin(MAX_WAIT_MS)) return void (this.#nextScan = Infinity);
    const counts = this.#countsOf(blocks.map((block) => ({ block, range: block })));
    this.#spans.noteScan(this.#event, counts.every((it) => !it || totalOf(it) === it[2]));
    const bytes = blocks.reduce((sum, it) => sum + it.bytes, 0);
    this.#nextScan = launcher.count +
      Math.max(MIN_LAUNCHES_BETWEEN_SCANS, bytes / SCANNED_BYTES_PER_LAUNCH);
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
    this.#countsOf(results).forEach((counts, index) => {
      const result = results[index];
      if (!counts || totalOf(counts) === 0) return;
      if (!isSuspect(result, counts)) return void this.#survey.masks++;
      this.#spans.noteBadResult(this.#event);
      if (result.copy && this.#survey.copies.at(-1) !== result.copy.number) {
        this.#survey.copies.push(result.copy.number);
      }
    });
  }

  #countsOf(results: Pick<Result, "block" | "range">[]): (Counts | undefined)[] {
    const devices = new Set<TrialContext>();
    const counts = results.map(({ block, range }) => {
      const trials = this.#replayer.trialContextAt(range.address);
      devices.add(trials);
      return countIn(trials, range, formatOf(block.tensor));
    });
    for (const { measures } of devices) measures.collect();
    return counts;
  }
}
