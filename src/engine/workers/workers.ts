/** Starts the workers for one chunk, and carries what each has learned to the next. */
import { UserError } from "../../support/errors.ts";
import { type ChildResult, runChild, STOPPED, type Wrapper } from "./child.ts";
import { MAIN_PASS_NAME, type Pass } from "./pass.ts";
import type { Ending, Message, Outcome, Task } from "./protocol.ts";

/** Whether each try keeps the worker's own memory low. After the last, addresses are translated. */
const PLACEMENT_TRIES = [true, false, true, false];

export type PassResult<Answer> = Outcome<Answer> & Omit<ChildResult, "outcome">;

/** A pass that may have run beside the main one. Disposing of it ends its worker. */
export interface EarlyRun<Answer> extends AsyncDisposable {
  /** For when the main pass has ended. Undefined if the pass must still be run. */
  result(): Promise<PassResult<Answer> | undefined>;
}

export function whyItEnded(ending: Ending): string {
  return "message" in ending
    ? ending.message
    : ending.kind === "hang"
    ? "the watchdog fired"
    : "the device faulted";
}

export class Workers {
  /** The sum over all of them but those in the background. */
  startupSeconds = 0;
  /** Called when the main pass first meets a readback that differs. */
  onDivergence: (event: number, hasRoom: boolean) => void = () => {};
  /** Called before each worker of the main pass starts. */
  onMainStart: () => void = () => {};
  /** Whether other chunks are being replayed on this node meanwhile. */
  hasNeighbours = false;
  /** Whether they may have changed how a worker ended. Then no result of these workers counts. */
  wasDisturbed = false;
  /** Of replays that run side by side, only the oldest has a progress bar. */
  showsBar = true;
  #placementTry = 0;
  readonly #room = Promise.withResolvers<boolean>();
  readonly #children = new Set<Promise<ChildResult>>();
  readonly #stop = new AbortController();

  constructor(
    readonly task: Omit<Task, "pass">,
    private readonly listen: (message: Message) => void,
  ) {}

  /** Runs a pass. It starts a new worker whenever one dies of a trial that was allowed to fault. */
  async run<Asks, Answer>(
    pass: Pass<Asks, Answer>,
    asks: Asks,
    wrapper?: Wrapper,
  ): Promise<PassResult<Answer>> {
    const { task } = this;
    const { name, isInBackground } = pass;
    const firstAsks = asks;
    const firstProgress = name === MAIN_PASS_NAME ? task.progress : undefined;
    const listen = (message: Message): void => {
      if (message.type === "divergence") this.onDivergence(message.event, message.hasRoom);
      else if (message.type === "launched") this.#room.resolve(message.hasRoom);
      else if (!isInBackground) this.listen(message);
    };
    for (;;) {
      listen({ type: "start", pass: name });
      if (name === MAIN_PASS_NAME) this.onMainStart();
      const { signal } = this.#stop;
      const { outcome, ...rest } = await this.#runChild({ name, asks }, listen, signal, wrapper);
      const { ending, seen } = outcome;
      if (name === MAIN_PASS_NAME) task.progress = outcome.progress;
      if (!isInBackground) this.startupSeconds += seen?.startupSeconds ?? 0;
      this.log(() => `the ${name} pass ended: ${JSON.stringify(ending)}`);
      if (this.#mayBeDisturbed(outcome) && (!wrapper || ending.kind === "crowded")) {
        this.wasDisturbed = true;
        this.#stop.abort();
        throw new UserError(STOPPED);
      }
      if (ending.kind === "refused") throw new UserError(ending.message);
      else if (ending.kind === "unplaced") this.#placementTry++;
      else if (ending.kind === "lacks-peers") {
        this.#backPeers(firstProgress);
        asks = firstAsks;
      } else if (ending.kind === "trial-fault") {
        task.faults[ending.key] = ending.fault;
        if (pass.resume && outcome.answer) asks = pass.resume(asks, outcome.answer as Answer);
      } else if (ending.kind === "host-signal") task.hostSignals[ending.kernel] = ending.waits;
      else return { ...outcome as Outcome<Answer>, ...rest };
    }
  }

  /**
   * Starts a pass beside the main one, if the GPU has room. It counts only if it reaches the end in
   * its first worker, and the main pass has learned nothing meanwhile that would have changed it.
   */
  runEarly<Asks, Answer>({ name }: Pass<Asks, Answer>, asks: Asks): EarlyRun<Answer> {
    const cancellation = new AbortController();
    const signal = AbortSignal.any([this.#stop.signal, cancellation.signal]);
    let started: { conditions: string; child: Promise<ChildResult> } | undefined;
    this.#room.promise.then((hasRoom) => {
      if (!hasRoom || this.hasNeighbours || signal.aborted) return;
      const child = this.#runChild({ name, asks }, () => {}, signal);
      started = { conditions: this.conditions, child };
    });
    return {
      result: async () => {
        if (started?.conditions !== this.conditions) cancellation.abort();
        const { outcome, ...rest } = await started?.child ?? {};
        if (signal.aborted || outcome?.ending.kind !== "done") return undefined;
        this.listen({ type: "start", pass: name });
        this.log(() => `the ${name} pass ended beside the main one`);
        return { ...outcome, ...rest } as PassResult<Answer>;
      },
      [Symbol.asyncDispose]: async () => {
        cancellation.abort();
        await started?.child;
      },
    };
  }

  /** Prints a line under `--verbose`. */
  log(text: () => string): void {
    if (this.task.options.verbose) this.listen({ type: "log", text: text() });
  }

  /** Kills the workers, and resolves when their memory is free. No pass can be run afterwards. */
  async stop(): Promise<void> {
    this.#stop.abort();
    await Promise.allSettled(this.#children);
  }

  get isStopped(): boolean {
    return this.#stop.signal.aborted;
  }

  /** Changes whenever the main pass learns something that makes a replay go differently. */
  get conditions(): string {
    const { skipped, hostSignals, options } = this.task;
    return JSON.stringify([skipped, hostSignals, options.backsPeers]);
  }

  /** What the faults so far seemed to show may have been only the lack of that memory. */
  #backPeers(progress: Task["progress"] | undefined): void {
    const { task } = this;
    task.options = { ...task.options, backsPeers: true };
    task.faults = {};
    if (progress) Object.assign(task, { progress, checkpointFolder: undefined });
  }

  #runChild(
    pass: Task["pass"],
    listen: (message: Message) => void,
    stop: AbortSignal,
    wrapper?: Wrapper,
  ): Promise<ChildResult> {
    if (stop.aborted) throw new UserError(STOPPED);
    const task = { ...this.task, options: this.#optionsFor(pass.name === MAIN_PASS_NAME), pass };
    const mapLow = PLACEMENT_TRIES[this.#placementTry] ?? true;
    const child = runChild(task, mapLow, listen, stop, wrapper);
    this.#children.add(child);
    return child.finally(() => this.#children.delete(child));
  }

  /** Neighbours take the host's memory, and on a shared GPU its memory and its time too. */
  #mayBeDisturbed({ ending, seen }: Outcome): boolean {
    if (!this.hasNeighbours || ending.kind === "unplaced") return false;
    const hasHung = ending.kind === "hang" || "fault" in ending && ending.fault?.error === "hang";
    const isCutShort = !seen && ending.kind !== "recheck";
    return isCutShort || hasHung && this.task.options.share !== undefined;
  }

  #optionsFor(isMain: boolean): Task["options"] {
    const { options, checks, guard, waitEachUntil, hostSignals } = this.task;
    const isLastTry = this.#placementTry >= PLACEMENT_TRIES.length;
    const placement = isLastTry && options.placement === "required"
      ? "preferred"
      : options.placement;
    // Trials need one stream, and a graph's nodes one at a time.
    const serial = !isMain || guard !== undefined;
    const seesEachLaunch = checks.syncAfterLaunch || options.traceKernels ||
      checks.progressLaunches !== undefined;
    const expandGraphs = serial || seesEachLaunch || waitEachUntil > 0 ||
      Object.keys(hostSignals).length > 0;
    const quiet = isMain ? {} : { traceKernels: false, traceSync: false, verbose: false };
    const ignoresBlocks = !serial && !this.task.observers?.length;
    return { ...options, placement, serial, expandGraphs, ignoresBlocks, ...quiet };
  }
}
