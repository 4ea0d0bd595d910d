/**
 * The guard, launch by launch. A kernel's first launch is waited for. If that was clean, its later
 * shadow runs are only queued, and their answers are read in batches.
 */
import type { KernelRun, TrialContext } from "../../replay/mod.ts";
import { tally } from "../../support/format.ts";
import type { Attempts } from "../workers/attempts.ts";
import type { Pipeline } from "./pipeline.ts";
import { type GuardSettings, movedAmbiguousWords, planGuard } from "./plan.ts";
import { GuardResults } from "./results.ts";
import { isHit, ShadowExamination, symptomOf } from "./shadow_examination.ts";
import { type GuardState, kernelFactsOf } from "./state.ts";
import { type PaddingWatch, VariablePadding } from "./variable_padding.ts";

const CLEAN_RUNS_TO_TRUST = 1;
/** After this many restarts for launches that were not waited for, all are. */
const MAX_RERUNS = 3;

/** A check that has run or is queued. */
export interface Check {
  /** Once the device is idle: whether the launch must be run again, and waited for. */
  needsRerun(): boolean;
  /** Writes the result into the guard's state. */
  commit(): void;
  /** Whether it is known already to have a finding. */
  isBlamed?: boolean;
}

export class Guard {
  readonly #results: GuardResults;
  readonly #padding = new VariablePadding();

  constructor(
    private readonly settings: GuardSettings,
    private readonly state: GuardState,
    private readonly pipeline: Pipeline,
  ) {
    this.#results = new GuardResults(settings, state);
  }

  trusts(run: KernelRun): boolean {
    const { needsWaiting, lacksRoom, cleanRuns } = kernelFactsOf(this.state, run.kernel.id);
    return !needsWaiting && !lacksRoom && cleanRuns >= CLEAN_RUNS_TO_TRUST &&
      this.state.reruns < MAX_RERUNS;
  }

  /** For a launch that the user has not asked to have checked. */
  passOver(): Check {
    const commit = (): void => {
      tally(this.state.bounds.not, "not-selected");
      tally(this.state.lifetimes.not, "not-selected");
    };
    return { needsRerun: () => false, commit };
  }

  /** Queues the shadow runs and the launch. Undefined if they must be waited for, or lack memory. */
  queue(context: TrialContext, run: KernelRun, execute: () => void): Check | undefined {
    const facts = kernelFactsOf(this.state, run.kernel.id);
    const plan = planGuard(context, run, this.settings, facts, run.position);
    if (plan.isOverBudget || plan.units.length + plan.invalidated.length === 0) {
      this.pipeline.expectWrites();
      execute();
      if (plan.isOverBudget) return this.#leaveForLater(run);
      return { needsRerun: () => false, commit: () => this.#results.count(run, plan) };
    }
    // A moved word that is really a count could hang the whole batch until the watchdog fires.
    const ambiguous = movedAmbiguousWords(run, plan);
    if (ambiguous.some(({ offset }) => !facts.triedOffsets.includes(offset))) return undefined;
    const queued = this.pipeline.queue(context, run, plan, facts, execute);
    if (!queued) return undefined;
    const { shadow, variables } = queued;
    const needsRerun = (): boolean => {
      if (variables.changes.some(isHit)) return facts.writesVariables = true;
      const isUnexpected = shadow.scans.some(isHit) || variables.scans.some(isHit) ||
        symptomOf(shadow, facts) !== undefined;
      facts.needsWaiting ||= isUnexpected;
      return isUnexpected;
    };
    const commit = (): void => {
      queued.learn();
      this.#results.count(run, plan);
    };
    return { needsRerun, commit };
  }

  /** Runs the shadows with a wait after each. The caller then runs the launch. */
  examine(context: TrialContext, run: KernelRun, attempts: Attempts): Check {
    const facts = this.#results.factsToExamine(run);
    if (facts.lacksRoom) return this.#leaveForLater(run);
    const examination = new ShadowExamination(context, run, this.settings, attempts, facts);
    const coverage = examination.examine();
    if (!coverage) {
      // Finding that out again may cost restarts.
      if (examination.isUnexplained) kernelFactsOf(this.state, run.kernel.id).lacksRoom = true;
      return this.#leaveForLater(run);
    }
    const isBlamed = examination.violations.length > 0;
    const commit = (): void => {
      this.#results.add(examination);
      this.#results.count(run, coverage, isBlamed);
    };
    return { needsRerun: () => false, commit, isBlamed };
  }

  /** Call it before anything else for a launch. */
  watchPadding(context: TrialContext, run: KernelRun): PaddingWatch | undefined {
    return this.settings.unit === "none" ? undefined : this.#padding.watch(context, run);
  }

  /** Call it when the launch has been queued. */
  withPadding(check: Check, padding: PaddingWatch): Check {
    padding.compare();
    const commit = (): void => {
      check.commit();
      for (const it of padding.overruns()) {
        if (this.settings.sides.includes(it.side!)) this.#results.addOverrun(it);
      }
    };
    return { ...check, commit };
  }

  #leaveForLater({ position }: KernelRun): Check {
    return { needsRerun: () => false, commit: () => void this.state.withoutRoom.push(position) };
  }
}
