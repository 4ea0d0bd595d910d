/** Looks for nondeterminism behind the readbacks that differ, in the cheapest way that explains them. */
import type { LaunchFacts, Survey } from "../model/mod.ts";
import { UserError } from "../support/errors.ts";
import type { Observations } from "./protocol.ts";
import { type PassResult, whyItEnded, type Workers } from "./workers.ts";

/**
 * A second worker needs the program's memory and up to twice that for its trials, and must fit in the
 * half that the first one's guard leaves.
 */
const FREE_BYTES_PER_PEAK_BYTE = 8;
const SPARE_BYTES = 4 * 2 ** 30;

export interface Explained {
  seen: Observations;
  nondeterministic: LaunchFacts<number>[];
  /** The readbacks that nondeterminism explains. */
  excused: Set<number>;
}

interface Started {
  /** What the checking pass had learned by then that changes a replay. */
  conditions: string;
  result: Promise<PassResult<"forecast"> | undefined>;
}

export class Explanation {
  #early: Started | undefined;

  /** From now on, a first divergence may start the search beside the checking pass. */
  constructor(private readonly workers: Workers, private readonly survey: Survey) {
    workers.onDivergence = (event, freeBytes) => {
      const [peak = 0, ...others] = survey.peakBytes.values();
      const fits = others.length === 0 && freeBytes > FREE_BYTES_PER_PEAK_BYTE * peak + SPARE_BYTES;
      if (fits && this.#isWorthForecast(event)) this.#early ??= this.#forecast(event);
    };
  }

  /** Call it once the checking pass has ended, if there is nothing to explain. */
  async dismiss(): Promise<void> {
    await this.#early?.result;
  }

  async explain(seen: Observations): Promise<Explained> {
    return await this.#explainFromStart(seen) ?? await this.#explainInFull(seen);
  }

  /**
   * Work that a stream holds back runs in an order that only the device can tell, and a dry run
   * does not see what collectives deliver.
   */
  #isWorthForecast(until: number): boolean {
    return until < this.survey.events / 2 && this.survey.count("waitValue") === 0 &&
      this.survey.count("delivery") === 0;
  }

  #conditions(): string {
    const { skipped, handshakes } = this.workers.task;
    return JSON.stringify([skipped, handshakes]);
  }

  #forecast(until: number): Started {
    // Where the device takes no second process, the whole pass follows.
    const result = this.workers.run("forecast", { until }).catch((error) => {
      if (error instanceof UserError) return undefined;
      throw error;
    });
    return { conditions: this.#conditions(), result };
  }

  async #explainFromStart(seen: Observations): Promise<Explained | undefined> {
    const { divergences, readbacks } = seen;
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
    if (result?.ending.kind !== "done" || started!.conditions !== this.#conditions()) return;
    const reached = new Set(result.answer!.reached.map(String));
    const isReached = divergences.every(({ event, address }) => reached.has(`${event},${address}`));
    if (divergences.length === 0 || !isReached) return;
    const nondeterministic = readbacks.nondeterministic + divergences.length;
    return {
      seen: {
        ...seen,
        divergences: [],
        readbacks: { ...readbacks, nondeterministic, diverged: 0 },
      },
      nondeterministic: result.answer!.sources,
      excused: new Set(divergences.map((it) => it.event)),
    };
  }

  /** Quickly, and then harder. */
  async #explainInFull(seen: Observations): Promise<Explained> {
    const { workers } = this;
    const differing = new Set<number>();
    let nondeterministic: LaunchFacts<number>[] = [];
    for (const isThorough of [false, true]) {
      if (seen.divergences.length === 0) break;
      for (const { event } of seen.divergences) differing.add(event);
      const thoroughUntil = isThorough ? firstOf(seen.divergences) : 0;
      const result = await workers.run("explain", { thoroughUntil, differing: [...differing] });
      if (result.ending.kind !== "done") {
        workers.task.ledger.problems.push(
          `the search for nondeterminism did not finish: ${whyItEnded(result.ending)}`,
        );
        break;
      }
      [seen, nondeterministic] = [result.seen!, result.answer!];
    }
    return {
      seen,
      nondeterministic,
      excused: differing.difference(new Set(seen.divergences.map((it) => it.event))),
    };
  }
}

function firstOf(divergences: Observations["divergences"]): number {
  return divergences.reduce((first, it) => Math.min(first, it.event), Infinity);
}
