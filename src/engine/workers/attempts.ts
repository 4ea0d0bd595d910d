/**
 * Trials that may fault. A fault kills the worker, so each such trial has an id. The next worker is
 * given the ids that faulted, and returns those faults without running the trials again. So a check
 * can be written as sequential code.
 */
import { DeviceFault, factsOf, Hang, type KernelRun, type Replayer } from "../../replay/mod.ts";
import { type Fault, WorkerStop } from "./protocol.ts";

export function asFault(error: unknown): Fault | undefined {
  if (error instanceof DeviceFault) {
    return { error: error.errorName, isMisaligned: error.isMisaligned };
  }
  return error instanceof Hang ? { error: "hang", isMisaligned: false } : undefined;
}

export class Attempts {
  /** `wait` returns when the device has finished. It must be idle before each attempt. */
  constructor(
    private readonly run: KernelRun,
    private readonly faults: Record<string, Fault>,
    private readonly replayer: Replayer,
    private readonly wait = (): void => replayer.trialContext(run).jobs.collect(),
    private readonly prefix = `${run.position}/`,
    private readonly limitMs = Infinity,
  ) {}

  /** For a group of trials whose names may be those of another group's. */
  within(group: string): Attempts {
    return this.#group(`${this.prefix}${group}/`);
  }

  /** For a group of trials whose faults stand for all launches of this kernel on this grid. */
  acrossLaunches(group: string): Attempts {
    const { kernel, gridX, gridY, gridZ } = this.run.event;
    return this.#group(`kernel ${kernel}/${gridX}×${gridY}×${gridZ}/${group}/`);
  }

  /** For a group of trials that count as hung after this time. */
  limitedTo(limitMs: number): Attempts {
    return this.#group(`${this.prefix}${limitMs} ms/`, limitMs);
  }

  /** Whether a trial of this group has hung. */
  get hasHung(): boolean {
    return Object.entries(this.faults).some(([key, { error }]) =>
      key.startsWith(this.prefix) && error === "hang"
    );
  }

  /** `name` must tell apart all the variations of this run. */
  variation(name: string, trial: () => void): Fault | undefined {
    const key = `${this.prefix}${name}`;
    if (key in this.faults) return this.faults[key];
    try {
      this.replayer.streams.withWatchdog(this.limitMs, () => {
        trial();
        this.wait();
      });
      return undefined;
    } catch (error) {
      const fault = asFault(error);
      throw fault ? new WorkerStop({ kind: "trial-fault", key, fault }) : error;
    }
  }

  /** Runs the launch as it was recorded, where a fault is the program's own. */
  asRecorded(launch: () => void): void {
    try {
      launch();
      this.wait();
    } catch (error) {
      if (!(error instanceof DeviceFault)) throw error;
      const { position, lacksMemory } = this.run;
      throw new WorkerStop({
        kind: "launch-fault",
        position,
        launch: factsOf(this.run),
        fault: asFault(error)!,
        lacksMemory,
      });
    }
  }

  #group(prefix: string, limitMs = this.limitMs): Attempts {
    return new Attempts(this.run, this.faults, this.replayer, this.wait, prefix, limitMs);
  }
}
