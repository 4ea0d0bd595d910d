/** The pass that every replay has. It verifies readbacks, pins faults to launches, and runs the guard. */
import type { KernelRun, Replayer, TrialContext } from "../../replay/mod.ts";
import { blocksHost, type Event } from "../../trace/mod.ts";
import { type Check, Guard } from "../guard/guard.ts";
import { Pipeline } from "../guard/pipeline.ts";
import { IDLE_GUARD } from "../guard/plan.ts";
import type { PaddingWatch } from "../guard/variable_padding.ts";
import { nameFilter } from "../kernel_names.ts";
import { Attempts } from "./attempts.ts";
import { MAIN_PASS_NAME, type Pass, type PassInspector } from "./pass.ts";
import { type Task, WorkerStop } from "./protocol.ts";
import { Replacements } from "./replacements.ts";

/** A longer batch keeps the device busier, and makes a restart repeat more. */
const BATCH_RUNS = 1024;
/** A shorter one ends where the program waits for the device anyway. */
const BATCH_RUNS_AT_WAIT = 128;

export const MAIN_PASS: Pass<undefined, undefined> = {
  name: MAIN_PASS_NAME,
  start: ({ replayer, task, blame }) => new MainPass(replayer, task, blame),
};

export class MainPass implements PassInspector<undefined> {
  readonly wantsReferences: boolean;
  readonly #guard: Guard;
  readonly #pipeline: Pipeline;
  readonly #replacements: Replacements;
  readonly #matchesFilter: (symbol: string) => boolean;
  readonly #trialContexts = new Set<TrialContext>();
  /** The checks of the runs from the settled position up to `#next`. */
  #pending: Check[] = [];
  #next: number;

  constructor(
    private readonly replayer: Replayer,
    private readonly task: Task,
    private readonly blame?: (run: KernelRun) => void,
  ) {
    this.wantsReferences = task.guard !== undefined;
    const settings = task.guard ?? IDLE_GUARD;
    this.#pipeline = new Pipeline(
      task.progress.guard,
      settings.sides,
      ({ address, bytes }) => ({ address: replayer.addresses.translate(address), bytes }),
    );
    this.#guard = new Guard(settings, task.progress.guard, this.#pipeline);
    this.#matchesFilter = nameFilter(task.checks.kernelFilter);
    this.#replacements = new Replacements(replayer, task.checks.replacements);
    this.#next = task.progress.position;
  }

  launch(run: KernelRun, execute: () => void): void {
    const { progress, checks, waitEachUntil, faults } = this.task;
    if (run.position < progress.position) return execute();
    const isWaitedFor = checks.syncAfterLaunch || run.position < waitEachUntil;
    if (!this.wantsReferences && !isWaitedFor) return execute();

    const isSelected = this.wantsReferences &&
      (checks.event ?? run.event.number) === run.event.number &&
      this.#matchesFilter(run.kernel.name);
    const trialContext = isSelected ? this.replayer.trialContext(run) : undefined;
    if (trialContext) this.#trialContexts.add(trialContext);
    // An author who has fixed a kernel wants to know whether the fixed one is in bounds.
    if (trialContext && checks.replacements.length > 0) this.#pipeline.expectWrites();
    const tried = trialContext && this.#replacements.of(run)?.run || run;
    const padding = trialContext && this.#guard.watchPadding(trialContext, run);
    let queued: Check | undefined;
    if (!isWaitedFor && !trialContext) {
      this.#pipeline.expectWrites();
      execute();
      queued = this.#guard.passOver();
    } else if (!isWaitedFor && trialContext && this.#guard.trusts(run)) {
      queued = this.#guard.queue(trialContext, tried, execute);
    }
    if (queued) {
      this.#add(run, queued, padding);
      if (this.#pending.length >= BATCH_RUNS) this.finish();
      return;
    }

    this.#pipeline.expectWrites();
    this.finish();
    const wait = (): void =>
      trialContext ? trialContext.jobs.collect() : this.replayer.streams.waitForAll();
    const attempts = new Attempts(run, faults, this.replayer, wait);
    const check = trialContext
      ? this.#guard.examine(trialContext, tried, attempts)
      : this.#guard.passOver();
    if (check.isBlamed) this.blame?.(run);
    attempts.asRecorded(execute);
    this.#add(run, check, padding);
    this.finish();
  }

  event(event: Event): void {
    if (!this.wantsReferences) return;
    this.#pipeline.event(event);
    if (this.#pending.length >= BATCH_RUNS_AT_WAIT && blocksHost(event)) this.finish();
  }

  /** With no trials, a wait that leaves the device idle clears every run before it. */
  idle(): void {
    const { progress } = this.task;
    if (!this.wantsReferences) {
      progress.position = Math.max(progress.position, this.replayer.launcher.executed);
    }
  }

  answer(): undefined {}

  isDone({ number }: Event): boolean {
    return number > (this.task.checks.event ?? Infinity);
  }

  /** Waits for the device, and settles the checks that were queued. */
  finish(): void {
    const { progress } = this.task;
    for (const trialContext of this.#trialContexts) trialContext.jobs.collect();
    this.replayer.streams.waitForAll();
    if (this.#pending.filter((check) => check.needsRerun()).length > 0) {
      progress.guard.reruns++;
      throw new WorkerStop({ kind: "recheck", until: this.#next, inFlight: [] });
    }
    for (const check of this.#pending.splice(0)) check.commit();
    progress.position = Math.max(progress.position, this.#next);
  }

  #add(run: KernelRun, check: Check, padding: PaddingWatch | undefined): void {
    this.#pending.push(padding ? this.#guard.withPadding(check, padding) : check);
    this.#next = run.position + 1;
  }
}
