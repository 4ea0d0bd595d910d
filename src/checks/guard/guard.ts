/**
 * The guard and the strict check, launch by launch. A kernel's first launches are waited for. Once
 * those have been quiet, its shadow runs are only queued, and their answers are read in batches.
 */
import { kernelNames } from "../../../ffi/bridge.ts";
import { type Answer, type KernelRun, OutOfMemory, type Workbench } from "../../replay/mod.ts";
import { tally } from "../../support/format.ts";
import type { Attempts } from "../attempts.ts";
import { addFinding, type Ledger, type Lessons, lessonsOf } from "../ledger.ts";
import type { CheckOptions } from "../options.ts";
import { type Conviction, Diagnosis, type Symptom } from "./diagnosis.ts";
import { Laboratory } from "./laboratory.ts";
import type { Pipeline } from "./pipeline.ts";
import { CANARY_PAIRS, type GuardPlan, planGuard } from "./plan.ts";
import { Shadow, variationName } from "./shadow.ts";

const QUIET_RUNS_TO_TRUST = 1;
/** After this many restarts for launches that were not waited for, all are. */
const MAX_SURPRISES = 3;
/** Each repeat of a finding costs restarts, and tells the user nothing new. */
const MAX_REPEATS = 3;
export const OUT_OF_MEMORY = "not enough free device memory";
export const REPORTED = "already reported";

/** A check that has run or is queued. */
export interface Check {
  /** Once the device is idle: whether the launch should have been waited for. */
  isSurprising(): boolean;
  /** Writes the result into the ledger. */
  commit(): void;
}

type Coverage = Pick<GuardPlan, "units" | "omissions">;

const isHit = (answer: Answer): boolean => answer.hit !== undefined;

export class Guard {
  constructor(
    private readonly checks: CheckOptions,
    private readonly ledger: Ledger,
    private readonly pipeline: Pipeline,
  ) {}

  trusts(run: KernelRun): boolean {
    const { needsWatching, quietRuns } = lessonsOf(this.ledger, run.kernel.id);
    return !needsWatching && quietRuns >= QUIET_RUNS_TO_TRUST &&
      this.ledger.surprises < MAX_SURPRISES;
  }

  /** Queues the shadow runs and the launch. Undefined if they need more memory than is free. */
  queue(bench: Workbench, run: KernelRun, execute: () => void): Check | undefined {
    const lessons = lessonsOf(this.ledger, run.kernel.id);
    const plan = planGuard(bench, run, this.checks, lessons, run.position);
    if (plan.units.length + plan.poisoned.length === 0) {
      this.pipeline.expectWrites();
      execute();
      return { isSurprising: () => false, commit: () => this.#count(plan) };
    }
    const queued = this.pipeline.queue(bench, run, plan, lessons, execute);
    if (!queued) return undefined;
    const { shadow, variables } = queued;
    const isSurprising = (): boolean => {
      if (variables.changes.some(isHit)) return lessons.writesVariables = true;
      const isOdd = shadow.scans.some(isHit) || variables.scans.some(isHit) ||
        symptomOf(shadow, lessons) !== undefined;
      lessons.needsWatching ||= isOdd;
      return isOdd;
    };
    const commit = (): void => {
      queued.learn();
      this.#count(plan);
    };
    return { isSurprising, commit };
  }

  /** Runs the shadows, and gets to the bottom of whatever they show. */
  examine(bench: Workbench, run: KernelRun, attempts: Attempts): Check {
    // A fault starts this launch over in a new process, which must begin from the same lessons.
    const lessons = structuredClone(lessonsOf(this.ledger, run.kernel.id));
    const convictions: Conviction[] = [];
    let coverage: Coverage;
    try {
      coverage = this.#settle(bench, run, attempts, lessons, convictions);
    } catch (error) {
      if (!(error instanceof OutOfMemory)) throw error;
      bench.releaseMemory();
      coverage = { units: [], omissions: [OUT_OF_MEMORY] };
    }
    const commit = (): void => {
      for (const { findings, words } of convictions) {
        const counts = findings.map((finding) => addFinding(this.ledger, finding).count);
        if (Math.min(...counts) >= MAX_REPEATS) continue;
        for (const { offset } of words) delete lessons.leftAlone[siteOf(offset, run)];
      }
      this.ledger.lessons[run.kernel.id] = lessons;
      this.#count(coverage);
    };
    return { isSurprising: () => false, commit };
  }

  #settle(
    bench: Workbench,
    run: KernelRun,
    attempts: Attempts,
    lessons: Lessons,
    convictions: Conviction[],
  ): Coverage {
    let isSuspect = false;
    let turn = 0;
    for (let rounds = 4 * run.references.length + 8; rounds > 0; rounds--) {
      const plan = planGuard(bench, run, this.checks, lessons, turn);
      // A block that has just been convicted was guarded too.
      const coverage = {
        units: plan.units,
        omissions: plan.omissions.filter((it) => convictions.length === 0 || it !== REPORTED),
      };
      if (plan.units.length + plan.poisoned.length === 0) return coverage;
      bench.clear();
      const inPlace = [...plan.variables, ...plan.kept];
      const reached = bench.follow(run, [...plan.units.map((unit) => unit.range), ...inPlace]);
      const kept = [...inPlace, ...reached];
      try {
        const shadow = new Shadow(bench, run, plan, this.checks.sides, kept);
        const symptom = this.#watch(bench, shadow, plan, attempts, lessons);
        if (!symptom && shadow.hasSlack && ++turn < CANARY_PAIRS.length) continue;
        if (!symptom) {
          const holdsPointers = reached.length > 0 || shadow.scans.some(isHit);
          lessons.quietRuns = holdsPointers ? 0 : lessons.quietRuns + 1;
          return coverage;
        }
        isSuspect = symptom.kind !== "difference";
        bench.clear();
        const laboratory = new Laboratory(bench, run, plan, kept, attempts);
        const verdict = new Diagnosis(bench, laboratory, run, plan, this.checks, lessons).explain(
          symptom,
        );
        isSuspect = false;
        if (verdict === "again") continue;
        lessons.needsWatching ||= verdict !== "harmless" || symptom.kind !== "difference" ||
          !lessons.isNondeterministic;
        if (verdict === "harmless") return coverage;
        convictions.push(verdict);
        for (const { offset } of verdict.words) {
          lessons.leftAlone[siteOf(offset, run)] = REPORTED;
        }
      } catch (error) {
        if (error instanceof OutOfMemory && isSuspect) this.#giveUp(run, OUT_OF_MEMORY);
        throw error;
      }
    }
    this.#giveUp(run, "its trials contradict each other");
    return { units: [], omissions: ["a fault that could not be explained"] };
  }

  #watch(
    bench: Workbench,
    shadow: Shadow,
    plan: GuardPlan,
    attempts: Attempts,
    lessons: Lessons,
  ): Symptom | undefined {
    for (const layout of shadow.layouts) {
      const name = variationName(layout, plan, plan.units, plan.poisoned);
      const fault = attempts.variation(name, () => shadow.launch(layout, plan.variables));
      if (fault) {
        bench.jobs.collect();
        return { kind: "fault", fault };
      }
    }
    shadow.inspect();
    bench.jobs.collect();
    lessons.writesVariables ||= shadow.changes.some(isHit);
    return symptomOf(shadow, lessons);
  }

  #giveUp(run: KernelRun, reason: string): void {
    const name = kernelNames(run.kernel.name).short;
    const problem =
      `kernel \`${name}\` (event ${run.event.number}) went wrong under the guard, and that could not be confirmed: ${reason}`;
    if (!this.ledger.problems.includes(problem)) this.ledger.problems.push(problem);
  }

  #count({ units, omissions: [reason] }: Coverage): void {
    const { launches } = this.ledger;
    if (this.checks.guard === "none") {
      if (reason !== undefined) tally(launches.unguarded, reason);
    } else if (reason === undefined) launches.guarded++;
    else if (units.length === 0) tally(launches.unguarded, reason);
    else {
      launches.partlyGuarded++;
      tally(launches.partlyGuardedFor, reason);
    }
  }
}

function siteOf(offset: number, { event }: KernelRun): string {
  return `${offset}@${event.stack}`;
}

function symptomOf(shadow: Shadow, lessons: Lessons): Symptom | undefined {
  const broken = shadow.canaries.find(({ answer }) => answer.hit);
  if (broken) return { kind: "canary", unit: broken.unit, side: broken.side };
  const differs = !lessons.isNondeterministic && shadow.comparisons.some(isHit);
  return differs ? { kind: "difference" } : undefined;
}
