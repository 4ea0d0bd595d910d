/** Times launches one at a time, and tries the user's replacements beside the recorded kernels. */
import {
  Attempts,
  type KernelTiming,
  nameFilter,
  type Pass,
  type PassInspector,
  Replacements,
  type Task,
  WorkerStop,
} from "../../engine/mod.ts";
import { type KernelRun, type Replayer, TransferTimer, Trial } from "../../replay/mod.ts";
import { type Event, ReplayTimes, workKey } from "../../trace/mod.ts";

interface Asks {
  /** Otherwise only the kernels that have a replacement. */
  timesAll: boolean;
  savesTimes: boolean;
}

export const TIMING_PASS: Pass<Asks, KernelTiming[]> = {
  name: "time",
  start: (worker, asks) => new Timing(worker.replayer, worker.task, asks),
};

class Timing implements PassInspector<KernelTiming[]> {
  readonly wantsReferences = true;
  readonly #timings = new Map<string, KernelTiming>();
  readonly #replacements: Replacements;
  readonly #isAsked: (symbol: string) => boolean;
  /** For a timeline. */
  readonly #times: ReplayTimes | undefined;
  readonly #transfers: TransferTimer;

  constructor(private readonly replayer: Replayer, private readonly task: Task, asks: Asks) {
    const { kernelFilter, replacements } = task.checks;
    this.#replacements = new Replacements(replayer, replacements);
    this.#isAsked = asks.timesAll ? nameFilter(kernelFilter) : () => false;
    this.#times = asks.savesTimes ? new ReplayTimes() : undefined;
    this.#transfers = new TransferTimer(replayer);
  }

  launch(run: KernelRun, execute: () => void): void {
    const isSelected = (this.task.checks.event ?? run.event.number) === run.event.number;
    const replacement = isSelected ? this.#replacements.of(run) : undefined;
    if (replacement || isSelected && this.#isAsked(run.kernel.name)) {
      this.#measure(run, replacement);
    }
    execute();
  }

  event(event: Event): void {
    const milliseconds = this.#times && this.#transfers.time(event);
    if (milliseconds !== undefined) this.#keep(event, null, milliseconds);
  }

  isDone({ number }: Event): boolean {
    return number > (this.task.checks.event ?? Infinity);
  }

  finish(): void {
    try {
      this.#times?.save({ path: this.task.chunk });
    } catch {
      // The trace is packed or read-only. The command says so, and the table is still of use.
    }
  }

  answer(): KernelTiming[] {
    return [...this.#timings.values()].sort((a, b) => b.milliseconds - a.milliseconds);
  }

  #keep(event: Event, node: number | null, milliseconds: number): void {
    this.#times?.set(event.number, workKey(event, node), milliseconds * 1e6);
  }

  #measure(run: KernelRun, replacement: { run: KernelRun; path: string } | undefined): void {
    const trials = this.replayer.trialContext(run);
    trials.clear();
    const reach = trials.reachOf(run);
    const trial = new Trial(trials, run, reach);
    // The first run loads the code and warms the caches, and is rewound like the second.
    const timed = (which: KernelRun): number => {
      trials.launch(which, which.parameters);
      trial.restore();
      return trials.time(which);
    };
    const symbol = run.kernel.name;
    const timing = this.#timings.get(symbol) ?? { symbol, launches: 0, milliseconds: 0 };
    this.#timings.set(symbol, timing);
    timing.launches++;
    const milliseconds = timed(run);
    timing.milliseconds += milliseconds;
    this.#keep(run.event, run.node, milliseconds);
    if (!replacement) return trial.restore();

    // The replacement has globals of its own.
    const results = reach.filter((range) =>
      trials.globalsOf(run).every((global) => global.address !== range.address)
    );
    const recorded = trial.snapshot(results);
    trial.restore();
    const totals = timing.replacement ??= {
      path: replacement.path,
      milliseconds: 0,
      changedLaunches: 0,
      firstChangedEvent: null,
    };
    const attempts = new Attempts(run, this.task.faults, this.replayer);
    const fault = attempts.variation(
      "replacement",
      () => totals.milliseconds += timed(replacement.run),
    );
    if (fault) {
      const message =
        `the kernel from ${replacement.path} faults with ${fault.error} at event ${run.event.number}`;
      throw new WorkerStop({ kind: "stopped", message });
    }
    if (trial.differences(results, recorded).length > 0) {
      totals.changedLaunches++;
      totals.firstChangedEvent ??= run.event.number;
    }
    trial.restore();
  }
}
