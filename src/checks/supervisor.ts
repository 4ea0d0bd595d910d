/** Restarts workers to pin down, confirm and go past what they meet in one chunk. */
import { kernelNames } from "../../ffi/bridge.ts";
import type { LaunchFacts, Survey } from "../model/mod.ts";
import { UserError } from "../support/errors.ts";
import { type ChildResult, runChild } from "./child.ts";
import { addFinding, type Ledger } from "./ledger.ts";
import { needsTrials } from "./options.ts";
import type { Ending, Message, Observations, Task } from "./protocol.ts";

/** Whether each try keeps the worker's own memory low. After the last, addresses are translated. */
const PLACEMENT_TRIES = [true, false, true, false];

export interface Supervised {
  ledger: Ledger;
  seen: Observations | undefined;
  reachedEnd: boolean;
  hasHung: boolean;
  /** The sum over all the workers. */
  startupSeconds: number;
}

export function launchNames(launches: LaunchFacts<number>[]): string {
  return launches.map(({ symbol, event }) => `\`${kernelNames(symbol).short}\` (event ${event})`)
    .join(", ") || "unknown";
}

export class Supervisor {
  #placementTry = 0;
  #startupSeconds = 0;
  #hasHung = false;
  /** A fault that is being looked for, launch by launch. */
  #sought: Ending & { kind: "recheck" } | undefined;

  constructor(
    private readonly task: Task,
    private readonly survey: Survey,
    private readonly listen: (message: Message) => void,
  ) {}

  async run(): Promise<Supervised> {
    let result: ChildResult;
    do {
      result = await this.#runWorker(this.task);
      this.task.ledger = result.outcome.ledger;
    } while (this.#shouldRestart(result));
    const reachedEnd = result.outcome.ending.kind === "done";
    const seen = reachedEnd ? await this.#explain(result.outcome.seen!) : result.outcome.seen;
    return {
      ledger: this.task.ledger,
      seen,
      reachedEnd,
      hasHung: this.#hasHung,
      startupSeconds: this.#startupSeconds,
    };
  }

  async #runWorker(task: Task): Promise<ChildResult> {
    for (;; this.#placementTry++) {
      const isLastTry = this.#placementTry >= PLACEMENT_TRIES.length;
      const placement = isLastTry && task.options.placement === "required"
        ? "preferred"
        : task.options.placement;
      const mapLow = PLACEMENT_TRIES[this.#placementTry] ?? true;
      const result = await runChild(
        { ...task, options: { ...task.options, placement } },
        mapLow,
        this.listen,
      );
      const { ending, seen } = result.outcome;
      this.#startupSeconds += seen?.startupSeconds ?? 0;
      if (task.options.verbose) {
        this.listen({ type: "log", text: `a replay process ended: ${JSON.stringify(ending)}` });
      }
      if (ending.kind === "refused") throw new UserError(ending.message);
      if (ending.kind !== "unplaced") return result;
    }
  }

  #shouldRestart({ outcome: { ending }, output }: ChildResult): boolean {
    const { task } = this;
    const { problems } = task.ledger;
    const isFound = ending.kind === "trial-fault" || ending.kind === "launch-fault";
    if (this.#sought && !isFound && ending.kind !== "hang") {
      problems.push(describeUnpinned(this.#sought));
    }
    this.#sought = undefined;
    switch (ending.kind) {
      case "trial-fault":
        task.faults[ending.key] = ending.fault;
        return true;
      case "recheck":
        // With nothing left to watch more closely, another try would end the same way.
        if (ending.until <= Math.max(task.watchUntil, task.ledger.position)) {
          problems.push(describeUnpinned(ending));
          return false;
        }
        task.watchUntil = ending.until;
        task.options.expandGraphs = true;
        this.#sought = ending.fault && ending;
        return true;
      case "launch-fault":
        this.#judgeFault(ending, output);
        task.skipped.push(ending.position);
        return task.options.continueOnError;
      case "hang":
        this.#hasHung = true;
        problems.push(
          `the watchdog fired after ${ending.milliseconds} ms; the last launches were ${
            launchNames(ending.inFlight)
          }`,
        );
        return false;
      case "stopped":
        problems.push(ending.message);
        return false;
      default:
        return false;
    }
  }

  #judgeFault(
    { launch, fault, lacksMemory }: Ending & { kind: "launch-fault" },
    output: string[],
  ): void {
    const { ledger } = this.task;
    const what = `kernel ${launchNames([launch])} faults on replay with ${fault.error}`;
    if (lacksMemory) {
      ledger.problems.push(
        `${what}: it uses memory that is missing from the trace; declare that in a region sidecar`,
      );
    } else if (!this.survey.deviceError && this.survey.lastWait > launch.event) {
      ledger.problems.push(
        `${what}, and did not when it was recorded: it may use memory that is missing from the trace`,
      );
    } else {
      const message = output.find((line) => /assert/i.test(line));
      addFinding(ledger, {
        kind: "device-fault",
        count: 1,
        ...launch,
        error: fault.error,
        message,
      });
    }
  }

  /** Looks for nondeterminism behind the readbacks that differ: quickly, and then harder. */
  async #explain(seen: Observations): Promise<Observations> {
    let explained = seen;
    const differing = new Set<number>();
    for (const isThorough of [false, true]) {
      if (explained.divergences.length === 0) break;
      for (const { event } of explained.divergences) differing.add(event);
      const thoroughUntil = isThorough
        ? Math.min(...explained.divergences.slice(0, 1000).map((it) => it.event))
        : 0;
      const { outcome } = await this.#runWorker({
        ...this.task,
        options: {
          ...this.task.options,
          serial: true,
          expandGraphs: true,
          traceKernels: false,
          traceSync: false,
        },
        explain: { thoroughUntil, differing: [...differing] },
      });
      if (outcome.ending.kind !== "done") {
        const why = "message" in outcome.ending ? outcome.ending.message : "it faulted or hung";
        this.task.ledger.problems.push(`the search for nondeterminism did not finish: ${why}`);
        break;
      }
      explained = outcome.seen!;
    }
    return explained;
  }
}

function describeUnpinned({ fault, inFlight }: Ending & { kind: "recheck" }): string {
  return `a fault (${fault?.error}) could not be pinned to one launch; the last launches were ${
    launchNames(inFlight)
  }`;
}

/** Trials need one stream, and a graph's nodes one at a time. */
export function optionsFor({ options, checks }: Pick<Task, "options" | "checks">): Task["options"] {
  const serial = options.serial || needsTrials(checks);
  const expandGraphs = options.expandGraphs || serial || checks.syncAfterLaunch ||
    options.traceKernels;
  return { ...options, serial, expandGraphs };
}
