/**
 * Examines work that may start a trail while it is being traced, which spares a replay. It has to save
 * each launch's memory, so it is only for the few steps in which the values first went wrong.
 */
import { type KernelRun, OutOfMemory, Trial, type TrialContext } from "../../replay/mod.ts";
import { examine, type Examined, type Subject, TRIED_LINKS, worstOf } from "./examination.ts";
import type { Bad } from "./spread.ts";
import { firstOffset, type Typed } from "./values.ts";

/** One examination may read large tensors back. Those past either limit are left to their own pass. */
const MAX_EXAMINATIONS = 48;
const MAX_SAVED_BYTES = 2 ** 31;

export class EarlyExaminations {
  readonly #done = new Map<Bad, { place: number; examined: Examined }>();
  #hasMemory = true;

  get isOpen(): boolean {
    return this.#hasMemory && this.#done.size < MAX_EXAMINATIONS;
  }

  /** For a trail in which it has this place. */
  readonly of = (bad: Bad, place: number): Examined | undefined => {
    const done = this.#done.get(bad);
    return done?.place === place ? done.examined : undefined;
  };

  /** Call it before the launch. */
  save(trials: TrialContext, run: KernelRun): Trial | undefined {
    trials.clear();
    const reach = trials.reachOf(run);
    if (reach.reduce((sum, { bytes }) => sum + bytes, 0) > MAX_SAVED_BYTES) return undefined;
    const trial = this.#ifRoom(trials, () => new Trial(trials, run, reach));
    trials.jobs.submit();
    return trial;
  }

  /** For what the launch has made. Memory is left as the launch has left it. */
  afterLaunch(
    trials: TrialContext,
    subject: Pick<Subject, "run" | "trial" | "reached">,
    made: Bad[],
  ): void {
    const { trial } = subject;
    const wanted = made.filter((bad) => this.#placeOf(bad) !== undefined);
    const results = wanted.length > 0 && this.#ifRoom(trials, () => trial.snapshot(trial.kept));
    if (!results) return;
    trial.restore();
    for (const bad of wanted) {
      const [place, { block, isFromArgument }] = [this.#placeOf(bad)!, bad];
      const link = { output: block as Typed, isFirst: place === 0, isFromArgument };
      this.#done.set(bad, { place, examined: examine(trials, { ...subject, ...link }) });
    }
    trial.restore(results);
  }

  /** For what an upload, a copy or a fill has made. */
  afterTransfer(trials: TrialContext, bad: Bad): void {
    const place = this.#placeOf(bad);
    if (place === undefined) return;
    const offset = place === 0
      ? firstOffset(trials, bad.block as Typed, worstOf(bad.counts))
      : undefined;
    this.#done.set(bad, { place, examined: { offset } });
  }

  /** Undefined if no trail is likely to have it among the links that are tried. */
  #placeOf({ parent, isIntended, counts }: Bad): number | undefined {
    if (!parent) return isIntended ? undefined : 0;
    const done = this.#done.get(parent);
    if (!done) return isIntended && counts[0] > 0 && parent.counts[0] === 0 ? 0 : undefined;
    return done.place + 1 < TRIED_LINKS && !done.examined.wasThereBefore
      ? done.place + 1
      : undefined;
  }

  #ifRoom<T>(trials: TrialContext, take: () => T): T | undefined {
    try {
      return take();
    } catch (error) {
      if (!(error instanceof OutOfMemory)) throw error;
      this.#hasMemory = false;
      trials.releaseMemory();
      return undefined;
    }
  }
}
