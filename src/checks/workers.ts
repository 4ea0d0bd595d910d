/** Starts the workers for one chunk, and carries what each has learned to the next. */
import { UserError } from "../support/errors.ts";
import { runChild } from "./child.ts";
import { needsTrials } from "./options.ts";
import type { Ending, Message, Outcome, Pass, Passes, PassName, Task } from "./protocol.ts";

/** Whether each try keeps the worker's own memory low. After the last, addresses are translated. */
const PLACEMENT_TRIES = [true, false, true, false];

export type PassResult<Name extends PassName> = Outcome<Name> & { output: string[] };

export function whyItEnded(ending: Ending): string {
  return "message" in ending
    ? ending.message
    : ending.kind === "hang"
    ? "the watchdog fired"
    : "the device faulted";
}

export class Workers {
  /** The sum over all of them but forecasts, which may run beside another. */
  startupSeconds = 0;
  /** Called when a checking pass first meets a readback that differs. */
  onDivergence: (event: number, freeBytes: number) => void = () => {};
  #placementTry = 0;

  constructor(
    readonly task: Omit<Task, "pass">,
    private readonly listen: (message: Message) => void,
  ) {}

  /** Runs a pass, again and again while it stops only to have a trial's fault noted. */
  async run<Name extends PassName>(
    name: Name,
    asks: Passes[Name]["asks"],
  ): Promise<PassResult<Name>> {
    const { task } = this;
    for (;;) {
      const mapLow = PLACEMENT_TRIES[this.#placementTry] ?? true;
      const pass = { name, ...asks } as Pass;
      const { outcome, output } = await runChild(
        { ...task, options: this.#optionsFor(name), pass },
        mapLow,
        (message) => this.#hear(name, message),
      );
      const { ending, seen } = outcome;
      if (name === "check") task.ledger = outcome.ledger;
      if (name !== "forecast") this.startupSeconds += seen?.startupSeconds ?? 0;
      if (task.options.verbose) {
        this.listen({ type: "log", text: `the ${name} pass ended: ${JSON.stringify(ending)}` });
      }
      if (ending.kind === "refused") throw new UserError(ending.message);
      else if (ending.kind === "unplaced") this.#placementTry++;
      else if (ending.kind === "trial-fault") task.faults[ending.key] = ending.fault;
      else if (ending.kind === "handshake") task.handshakes[ending.kernel] = ending.waits;
      else return { ...outcome as Outcome<Name>, output };
    }
  }

  #hear(name: PassName, message: Message): void {
    if (message.type === "divergence") this.onDivergence(message.event, message.freeBytes);
    else if (name !== "forecast") this.listen(message);
  }

  #optionsFor(name: PassName): Task["options"] {
    const { options, checks, watchUntil, handshakes } = this.task;
    const isLastTry = this.#placementTry >= PLACEMENT_TRIES.length;
    const placement = isLastTry && options.placement === "required"
      ? "preferred"
      : options.placement;
    // Trials need one stream, and a graph's nodes one at a time.
    const serial = name !== "check" || needsTrials(checks);
    const seesEachLaunch = checks.syncAfterLaunch || options.traceKernels ||
      checks.progressLaunches !== undefined;
    const expandGraphs = serial || seesEachLaunch || watchUntil > 0 ||
      Object.keys(handshakes).length > 0;
    const quiet = name === "check" ? {} : { traceKernels: false, traceSync: false, verbose: false };
    return { ...options, placement, serial, expandGraphs, ignoresBlocks: !serial, ...quiet };
  }
}
