/** Steers a checking replay: which launches are checked, which are waited for, and what is settled. */
import type { KernelRun, Replayer, Workbench } from "../../replay/mod.ts";
import { tally } from "../../support/format.ts";
import type { Event } from "../../trace/mod.ts";
import { Attempts } from "../attempts.ts";
import { type Check, Guard } from "../guard/guard.ts";
import { Pipeline } from "../guard/pipeline.ts";
import { nameFilter } from "../kernel_names.ts";
import { needsTrials } from "../options.ts";
import { Interruption, type Task } from "../protocol.ts";
import { Replacements } from "../replacements.ts";
import type { PassInspector } from "./pass.ts";

/** A longer batch keeps the device busier, and makes a restart repeat more. */
const BATCH_RUNS = 1024;
/** A shorter one ends where the program waits for the device anyway. */
const BATCH_RUNS_AT_WAIT = 128;
const WAITS = new Set<Event["op"]>(["readback", "syncStream", "syncContext"]);

export class Checker implements PassInspector<"check"> {
  readonly wantsReferences: boolean;
  readonly #guard: Guard;
  readonly #pipeline: Pipeline;
  readonly #replacements: Replacements;
  readonly #matchesFilter: (symbol: string) => boolean;
  readonly #benches = new Set<Workbench>();
  /** The checks of the runs from the ledger's position up to `#next`. */
  #pending: Check[] = [];
  #next: number;

  constructor(private readonly replayer: Replayer, private readonly task: Task) {
    this.wantsReferences = needsTrials(task.checks);
    this.#pipeline = new Pipeline(
      task.ledger,
      task.checks.sides,
      ({ address, bytes }) => ({ address: replayer.addresses.translate(address), bytes }),
    );
    this.#guard = new Guard(task.checks, task.ledger, this.#pipeline);
    this.#matchesFilter = nameFilter(task.checks.kernelFilter);
    this.#replacements = new Replacements(replayer, task.checks.replacements);
    this.#next = task.ledger.position;
  }

  launch(run: KernelRun, execute: () => void): void {
    const { ledger, checks, watchUntil, faults } = this.task;
    if (run.position < ledger.position) return execute();
    const isWatched = checks.syncAfterLaunch || run.position < watchUntil;
    if (!this.wantsReferences && !isWatched) return execute();

    const isSelected = this.wantsReferences &&
      (checks.event ?? run.event.number) === run.event.number &&
      this.#matchesFilter(run.kernel.name);
    const bench = isSelected ? this.replayer.workbench(run) : undefined;
    if (bench) this.#benches.add(bench);
    // An author who has mended a kernel wants to know whether the mended one is in bounds.
    if (bench && checks.replacements.length > 0) this.#pipeline.expectWrites();
    const tried = bench && this.#replacements.of(run)?.run || run;
    let queued: Check | undefined;
    if (!isWatched && !bench) {
      this.#pipeline.expectWrites();
      execute();
      queued = this.#passOver();
    } else if (!isWatched && bench && this.#guard.trusts(run)) {
      queued = this.#guard.queue(bench, tried, execute);
    }
    if (queued) {
      this.#add(run, queued, isSelected);
      if (this.#pending.length >= BATCH_RUNS) this.finish();
      return;
    }

    this.#pipeline.expectWrites();
    this.finish();
    const wait = (): void => bench ? bench.jobs.collect() : this.replayer.streams.waitForAll();
    const attempts = new Attempts(run, faults, wait);
    const check = bench ? this.#guard.examine(bench, tried, attempts) : this.#passOver();
    attempts.asRecorded(execute);
    this.#add(run, check, isSelected);
    this.finish();
  }

  event(event: Event): void {
    if (!this.wantsReferences) return;
    this.#pipeline.event(event);
    if (this.#pending.length >= BATCH_RUNS_AT_WAIT && WAITS.has(event.op)) this.finish();
  }

  /** With no trials, a wait that leaves the device idle clears every run before it. */
  idle(): void {
    const { ledger } = this.task;
    if (!this.wantsReferences) {
      ledger.position = Math.max(ledger.position, this.replayer.launcher.executed);
    }
  }

  answer(): undefined {}

  isDone({ number }: Event): boolean {
    return number > (this.task.checks.event ?? Infinity);
  }

  /** Waits for the device, and settles the checks that were queued. */
  finish(): void {
    const { ledger } = this.task;
    for (const bench of this.#benches) bench.jobs.collect();
    this.replayer.streams.waitForAll();
    if (this.#pending.filter((check) => check.isSurprising()).length > 0) {
      ledger.surprises++;
      throw new Interruption({ kind: "recheck", until: this.#next, inFlight: [] });
    }
    for (const check of this.#pending.splice(0)) check.commit();
    ledger.position = Math.max(ledger.position, this.#next);
  }

  #add(run: KernelRun, check: Check, isSelected: boolean): void {
    const commit = (): void => {
      check.commit();
      if (isSelected) this.task.ledger.selected++;
    };
    this.#pending.push({ isSurprising: check.isSurprising, commit });
    this.#next = run.position + 1;
  }

  #passOver(): Check {
    const { ledger, checks } = this.task;
    const commit = (): void => {
      if (checks.guard !== "none") tally(ledger.launches.unguarded, "not selected");
    };
    return { isSurprising: () => false, commit };
  }
}
