/** Looks for nondeterminism behind the readbacks that differ, in the cheapest way that explains them. */
import {
  Coverage,
  failure,
  type PassResult,
  ReadbackResults,
  whyItEnded,
  type Workers,
} from "../../engine/mod.ts";
import type { LaunchFacts } from "../../model/mod.ts";
import type { Difference, ReplayRequirements } from "../../replay/mod.ts";
import { UserError } from "../../support/errors.ts";
import { FORECAST_PASS, type ForecastAnswer } from "./forecast_pass.ts";
import { RERUN_PASS } from "./rerun_pass.ts";

const MAX_ROUNDS = 4;
/** How many unexplained readbacks get a close look in one round. */
const MAX_LOOKED_AT = 8;

interface Started {
  /** What the main pass had learned by then that changes a replay. */
  conditions: string;
  result: Promise<PassResult<ForecastAnswer> | undefined>;
}

export class Explanation {
  #early: Started | undefined;

  /** From now on, a first divergence may start the search beside the main pass. */
  constructor(
    private readonly workers: Workers,
    private readonly requirements: ReplayRequirements,
    private readonly coverage: Coverage,
  ) {
    workers.onDivergence = (event, hasRoom) => {
      if (hasRoom && this.#isWorthForecast(event)) this.#early ??= this.#forecast(event);
    };
  }

  /** Call it once the main pass has ended, if there is nothing to explain. */
  async dismiss(): Promise<void> {
    await this.#early?.result;
  }

  /** Returns the first launch of each kernel that gave two results. */
  async explain(readbacks: ReadbackResults): Promise<LaunchFacts<number>[]> {
    return await this.#explainFromStart(readbacks) ?? await this.#explainInFull(readbacks);
  }

  /**
   * Work that a stream holds back runs in an order that only the device can tell, and a dry run
   * does not see what collectives deliver.
   */
  #isWorthForecast(until: number): boolean {
    return until < this.requirements.events / 2 && this.requirements.count("waitValue") === 0 &&
      this.requirements.count("delivery") === 0;
  }

  #forecast(until: number): Started {
    // Where the device takes no second process, the whole pass follows.
    const result = this.workers.run(FORECAST_PASS, until).catch((error) => {
      if (error instanceof UserError) return undefined;
      throw error;
    });
    return { conditions: this.workers.conditions, result };
  }

  async #explainFromStart(readbacks: ReadbackResults): Promise<LaunchFacts<number>[] | undefined> {
    const { divergences, counts } = readbacks;
    const first = firstOf(divergences);
    const start = performance.now();
    let started = this.#early;
    if (!started && this.#isWorthForecast(first)) started = this.#forecast(first);
    const result = await started?.result;
    // Only the part of its start that was waited for has added to the replay's time.
    this.workers.startupSeconds += Math.min(
      result?.seen?.startupSeconds ?? 0,
      (performance.now() - start) / 1000,
    );
    if (result?.ending.kind !== "done" || started!.conditions !== this.workers.conditions) return;
    const reached = new Set(result.answer!.reached.map(String));
    const isReached = divergences.every(({ event, address }) => reached.has(`${event},${address}`));
    if (divergences.length === 0 || !isReached) return;
    const nondeterministic = counts.nondeterministic + divergences.length;
    readbacks.replace({ readbacks: { ...counts, nondeterministic }, divergences: [] });
    return result.answer!.sources;
  }

  /** Quickly, and then harder for as long as that finds more kernels. */
  async #explainInFull(readbacks: ReadbackResults): Promise<LaunchFacts<number>[]> {
    const differing = new Set<number>();
    const sources = new Map<string, LaunchFacts<number>>();
    for (let round = 0; round < MAX_ROUNDS && readbacks.divergences.length > 0; round++) {
      const events = readbacks.divergences.map(({ event }) => event);
      for (const event of events) differing.add(event);
      const knownKernels = [...sources.keys()];
      const harder = {
        thoroughUntil: firstOf(readbacks.divergences),
        unexplained: events.slice(0, MAX_LOOKED_AT),
        knownKernels,
      };
      const { ending, seen, answer } = await this.workers.run(RERUN_PASS, {
        ...round === 0 ? { thoroughUntil: 0 } : harder,
        differing: [...differing],
      });
      if (ending.kind !== "done") {
        const sentence = `the search for nondeterminism did not finish: ${whyItEnded(ending)}`;
        this.coverage.skip(failure("unfinished", sentence));
        break;
      }
      readbacks.replace(seen!);
      for (const it of answer!) if (!sources.has(it.symbol!)) sources.set(it.symbol!, it);
      if (round > 0 && sources.size === knownKernels.length) break;
    }
    return [...sources.values()];
  }
}

function firstOf(divergences: Difference[]): number {
  return divergences.reduce((first, it) => Math.min(first, it.event), Infinity);
}
