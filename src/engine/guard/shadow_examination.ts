/** Examines a launch by shadow runs. The caller then runs it as it was recorded. */
import {
  type Answer,
  type KernelRun,
  OutOfMemory,
  type Reached,
  type ReplayRange,
  type TrialContext,
} from "../../replay/mod.ts";
import type { Attempts } from "../workers/attempts.ts";
import { type Conclusion, Diagnosis, type Symptom } from "./diagnosis.ts";
import { Examination, type LaunchCoverage, notChecked, roundsFor, siteOf } from "./examination.ts";
import { indirectRuns } from "./indirect.ts";
import {
  CANARY_PAIRS,
  type GuardPlan,
  type GuardSettings,
  movedAmbiguousWords,
  planGuard,
} from "./plan.ts";
import { Shadow, variationName } from "./shadow.ts";
import { ShadowTrials } from "./shadow_trials.ts";
import { type KernelFacts, noKernelFacts } from "./state.ts";
import { StoredWords } from "./stored_words.ts";

/** For shadow runs that move an ambiguous word. If it is a count, they may run for hours. */
const LIMIT_MS = 5000;
/** A launch that takes longer than this in place has only the watchdog's limit. */
const SLOW_MS = LIMIT_MS / 10;

class OverBudget extends Error {}

type ShadowSymptom = Symptom | { kind: "difference" };

export function symptomOf(shadow: Shadow, facts: KernelFacts): ShadowSymptom | undefined {
  const broken = shadow.canaries.find(({ answer }) => answer.hit);
  if (broken) return { kind: "canary", unit: broken.unit, side: broken.side };
  const differs = !facts.isNondeterministic && shadow.comparisons.some(isHit);
  return differs ? { kind: "difference" } : undefined;
}

export const isHit = (answer: Answer): boolean => answer.hit !== undefined;

export class ShadowExamination extends Examination {
  constructor(
    private readonly context: TrialContext,
    run: KernelRun,
    private readonly settings: GuardSettings,
    private readonly attempts: Attempts,
    facts: KernelFacts,
  ) {
    super(run, facts);
  }

  /** Undefined if there is no room for the copies, so that the launch must be guarded in place. */
  examine(): LaunchCoverage | undefined {
    try {
      const { coverage, direct, reached } = this.#settle();
      const hasIndirect = reached && reached.pointers?.length !== 0;
      if (hasIndirect) this.#examineIndirect(direct!, reached, coverage);
      return coverage;
    } catch (error) {
      if (error instanceof OutOfMemory) this.context.releaseMemory();
      else if (!(error instanceof OverBudget)) throw error;
      if (this.violations.length === 0) return undefined;
      return notChecked(error instanceof OutOfMemory ? "out-of-memory" : "over-budget");
    }
  }

  /** Repeats the shadow runs until they are clean. `run.globals` is all that a stand-in reaches. */
  #settle(
    isStandIn = false,
  ): { coverage: LaunchCoverage; direct?: ReplayRange[]; reached?: Reached } {
    const { context, run, settings, facts } = this;
    let turn = 0;
    for (let rounds = roundsFor(run); rounds > 0; rounds--) {
      const plan = planGuard(context, run, settings, facts, turn);
      if (plan.isOverBudget) throw new OverBudget();
      const coverage = this.coverageOf(plan);
      context.clear();
      const inPlace = [...plan.variables, ...plan.kept];
      const direct = [...plan.units.map((unit) => unit.range), ...inPlace];
      const isIdle = plan.units.length + plan.invalidated.length === 0;
      if (isIdle && isStandIn) return { coverage };
      const reached = isStandIn ? { ranges: [], pointers: [] } : context.follow(run, direct);
      if (isIdle) return { coverage, direct, reached };

      const kept = [...inPlace, ...reached.ranges];
      const shadow = new Shadow(context, run, plan, settings.sides, kept);
      const ambiguous = movedAmbiguousWords(run, plan).map((word) => word.offset);
      facts.triedOffsets = [...new Set([...facts.triedOffsets, ...ambiguous])];
      const isLimited = ambiguous.length > 0 && !facts.isSlow;
      const attempts = isLimited ? this.attempts.limitedTo(LIMIT_MS) : this.attempts;
      const symptom = this.#runShadows(shadow, plan, attempts);
      if (!symptom && shadow.hasSlack && ++turn < CANARY_PAIRS.length) continue;
      if (!symptom) {
        const holdsPointers = reached.ranges.length > 0 || shadow.scans.some(isHit);
        facts.cleanRuns = holdsPointers ? 0 : facts.cleanRuns + 1;
        return { coverage, direct, reached };
      }

      // The diagnosis may run out of memory.
      this.isUnexplained = symptom.kind !== "difference";
      context.clear();
      const trials = new ShadowTrials(context, run, plan, kept, attempts);
      const conclusion = isLimited && attempts.hasHung
        ? this.#diagnoseAfterLimit(symptom, trials, plan)
        : this.#diagnose(symptom, trials, plan);
      this.isUnexplained = false;
      if (conclusion === "again") continue;
      facts.needsWaiting ||= conclusion !== "harmless" || symptom.kind !== "difference" ||
        !facts.isNondeterministic;
      if (conclusion === "harmless") return { coverage, direct, reached };
      if (conclusion === "unexplained") break;
      this.addViolation(conclusion);
    }
    return { coverage: this.giveUp() };
  }

  #diagnose(symptom: ShadowSymptom, trials: ShadowTrials, plan: GuardPlan): Conclusion {
    const { context, run, settings, facts } = this;
    const diagnosis = new Diagnosis(context, trials, run, plan, settings, facts);
    return symptom.kind === "difference"
      ? diagnosis.explainDifference(trials)
      : diagnosis.explain(symptom);
  }

  /** No verdict rests on the limit, since the launch may be slow or the device busy. */
  #diagnoseAfterLimit(symptom: ShadowSymptom, trials: ShadowTrials, plan: GuardPlan): Conclusion {
    const isExplained = trials.milliseconds <= SLOW_MS &&
      this.#diagnose(symptom, trials, plan) === "again";
    if (!isExplained) this.facts.isSlow = true;
    return "again";
  }

  #runShadows(shadow: Shadow, plan: GuardPlan, attempts: Attempts): ShadowSymptom | undefined {
    const { context, facts } = this;
    for (const layout of shadow.layouts) {
      const name = variationName(layout, plan, plan.units, plan.invalidated);
      const fault = attempts.variation(name, () => shadow.launch(layout, plan.variables));
      if (fault) {
        context.jobs.collect();
        return { kind: "fault", fault };
      }
    }
    shadow.inspect();
    context.jobs.collect();
    facts.writesVariables ||= shadow.changes.some(isHit);
    return symptomOf(shadow, facts);
  }

  #examineIndirect(
    direct: ReplayRange[],
    { ranges, pointers }: Reached,
    coverage: LaunchCoverage,
  ): void {
    const { context, run, settings, facts } = this;
    const site = siteOf("indirect", run);
    facts.cleanRuns = 0;
    if (facts.leftInPlace[site]) return void coverage.omissions.push(facts.leftInPlace[site]);
    if (!pointers) return void coverage.omissions.push("linked-data");
    const stored = new StoredWords(context, run, pointers, false);
    const { runs, omissions } = indirectRuns(context, run, direct, ranges, stored, settings);
    coverage.omissions.push(...omissions);
    const own = facts.indirect ??= noKernelFacts();
    for (const [index, standIn] of runs.entries()) {
      const part = new ShadowExamination(
        context,
        standIn,
        settings,
        this.attempts.within(`table ${index}`),
        own,
      );
      const { units, omissions, lifetimeOmission } = part.#settle(true).coverage;
      coverage.omissions.push(...omissions);
      coverage.lifetimeOmission ??= lifetimeOmission;
      coverage.hasGuardedIndirectly ||= units.length > 0;
      this.isUnexplained ||= part.isUnexplained;
      for (const violation of part.violations) {
        for (const it of violation.sites) delete own.leftInPlace[it];
        this.addIndirectViolation(violation, stored.argumentFor(violation.words[0]));
      }
    }
  }
}
