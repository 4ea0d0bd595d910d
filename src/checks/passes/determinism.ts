/**
 * Explains differing readbacks. Each launch is run again on the same inputs; one that gives two
 * results taints what it wrote, and the taint spreads through the blocks that later work touches.
 */
import type { LaunchFacts, Reference } from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import {
  type KernelRun,
  OutOfMemory,
  type Replayer,
  spansOf,
  Trial,
  type Workbench,
} from "../../replay/mod.ts";
import type { Event } from "../../trace/mod.ts";
import { factsOf } from "../ledger.ts";
import type { Passes } from "../protocol.ts";
import { ByteSet } from "./byte_set.ts";
import { directReachOf, type PassInspector, reachOf } from "./pass.ts";

/** How often a launch is run again, and how often when that has explained too little. */
const QUICK_REPEATS = 2;
const THOROUGH_REPEATS = 16;
const QUIET_RUNS_TO_TRUST = 4;

export class Determinism implements PassInspector<"explain"> {
  readonly wantsReferences = true;
  /** The first launch of each kernel that gave two results. */
  readonly #sources = new Map<string, LaunchFacts<number>>();
  readonly #tainted = new ByteSet();
  /** What the host put there. */
  readonly #uploaded = new ByteSet();

  /** By kernel id: its runs so far, if none has varied, used stored pointers or changed an upload. */
  readonly #quietRuns = new Map<number, number>();

  constructor(
    private readonly replayer: Replayer,
    private readonly asks: Passes["explain"]["asks"],
    private readonly lastEvent = Infinity,
  ) {
    replayer.readbacks.knownToDiffer = new Set(asks.differing);
  }

  answer(): LaunchFacts<number>[] {
    return [...this.#sources.values()];
  }

  launch(run: KernelRun, execute: () => void): void {
    const bench = this.replayer.workbench(run);
    const quietRuns = this.#quietRuns.get(run.kernel.id) ?? 0;
    const isReached = (reach: Range[]): boolean =>
      reach.some((range) => this.#tainted.touches(range));
    const direct = directReachOf(bench, run);
    // Every question means a wait. What this passes over can only leave a readback unexcused, and
    // then the thorough search follows.
    if (
      this.asks.thoroughUntil === 0 && this.#sources.size > 0 && quietRuns >= QUIET_RUNS_TO_TRUST
    ) {
      const spared = this.#spared(bench, run, direct);
      if (isReached(direct)) this.#taint(direct.filter((range) => !spared.includes(range)));
      return execute();
    }
    const reach = reachOf(bench, run);
    const news = isReached(reach)
      ? this.#spread(bench, run, reach, execute)
      : this.#test(bench, run, reach, execute);
    const isQuiet = news.length === 0 && reach.length === direct.length;
    this.#quietRuns.set(run.kernel.id, isQuiet ? quietRuns + 1 : -Infinity);
  }

  /** For a launch that will not run. It spares what a trial might have shown it to change. */
  foresee(references: Reference[]): void {
    const others: Range[] = [];
    for (const word of references) {
      const home = this.#placed(word.kind === "block" ? word.block : word.around);
      if (!this.#tainted.has(home)) others.push(home);
    }
    const isTainted = (range: Range): boolean => this.#tainted.touches(range);
    if (others.length === references.length && !others.some(isTainted)) return;
    this.#taint(others.filter((range) => !this.#uploaded.touches(range) || isTainted(range)));
  }

  event(event: Event): void {
    if (event.status !== 0) return;
    if (event.op === "allocateBlock" || event.op === "allocate") {
      // A graph's pool keeps its contents while the allocator reports its blocks free and taken.
      if (this.replayer.model.memory.segmentAt(event.address)?.isGraphPool) return;
      for (const set of [this.#tainted, this.#uploaded]) set.remove(this.#placed(event));
    } else if (event.op === "upload" || event.op === "copy" || event.op === "fill") {
      const { read, written } = spansOf(event);
      if (event.op === "upload") this.#uploaded.add(this.#placed(written));
      else this.#uploaded.remove(this.#placed(written));
      if (read && this.excuses(read)) this.#tainted.add(this.#placed(written));
      else if (written.bytes === event.width) this.#tainted.remove(this.#placed(written));
    }
  }

  isDone({ number }: Event): boolean {
    return number > this.lastEvent;
  }

  excuses(recorded: Range): boolean {
    return this.#tainted.touches(this.#placed(recorded));
  }

  #placed({ address, bytes }: Range): Range {
    return { address: this.replayer.pointers.translate(address), bytes };
  }

  #taint(ranges: Range[]): void {
    for (const range of ranges) this.#tainted.add(range);
  }

  /**
   * A launch with a tainted input taints its blocks even if it leaves them as they were, since in the
   * recording it may not have. Uploads and globals are spared unless it changes them.
   */
  #spared(bench: Workbench, run: KernelRun, reach: Range[]): Range[] {
    const globals = bench.globalsOf(run);
    const isGlobal = ({ address }: Range): boolean => globals.some((it) => it.address === address);
    return reach.filter((range) =>
      !this.#tainted.touches(range) && (isGlobal(range) || this.#uploaded.touches(range))
    );
  }

  /** Returns the spared ranges that the launch changes. */
  #spread(bench: Workbench, run: KernelRun, reach: Range[], execute: () => void): Range[] {
    let spared = this.#spared(bench, run, reach);
    let trial: Trial | undefined;
    bench.clear();
    try {
      trial = spared.length > 0 ? new Trial(bench, run, spared) : undefined;
      bench.jobs.submit();
    } catch (error) {
      if (!(error instanceof OutOfMemory)) throw error;
      spared = [];
    }
    execute();
    const changed = trial?.changes() ?? [];
    this.#taint([...reach.filter((range) => !spared.includes(range)), ...changed]);
    return changed;
  }

  /** Returns the ranges that the launch taints by itself. */
  #test(bench: Workbench, run: KernelRun, reach: Range[], execute: () => void): Range[] {
    const unstable = reach.length === 0 ? [] : this.#unstableParts(bench, run, reach);
    if (unstable.length > 0 && !this.#sources.has(run.kernel.name)) {
      this.#sources.set(run.kernel.name, factsOf(run));
    }
    this.#taint(unstable);
    execute();
    return unstable;
  }

  /** If any result varies, returns all that the launch writes. */
  #unstableParts(bench: Workbench, run: KernelRun, reach: Range[]): Range[] {
    const { thoroughUntil } = this.asks;
    bench.clear();
    try {
      const trial = new Trial(bench, run, reach);
      // Taken before the launch, so that running out of memory leaves nothing half done.
      const first = reach.map((range) => bench.scratch.take(range));
      trial.launch();
      trial.snapshot(reach, first);
      let unstable: Range[] = [];
      const repeats = run.event.number < thoroughUntil ? THOROUGH_REPEATS : QUICK_REPEATS;
      for (let turn = 0; turn < repeats && unstable.length === 0; turn++) {
        trial.restore();
        trial.launch();
        unstable = trial.differences(reach, first);
      }
      if (unstable.length > 0) unstable.push(...trial.changes());
      trial.restore();
      return unstable;
    } catch (error) {
      if (!(error instanceof OutOfMemory)) throw error;
      bench.releaseMemory();
      return [];
    }
  }
}
