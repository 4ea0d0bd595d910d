/**
 * Trials that may fault. A fault ends the worker, and the next one is told of it, so a check is
 * written as straight-line code: on its second pass the same trial returns its fault without running.
 */
import { DeviceFault, Hang, type KernelRun } from "../replay/mod.ts";
import { factsOf } from "./ledger.ts";
import { type Fault, Interruption } from "./protocol.ts";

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
    private readonly wait: () => void,
  ) {}

  /** `name` must tell apart all the variations of this run. */
  variation(name: string, trial: () => void): Fault | undefined {
    const key = `${this.run.position}/${name}`;
    if (key in this.faults) return this.faults[key];
    try {
      trial();
      this.wait();
      return undefined;
    } catch (error) {
      const fault = asFault(error);
      throw fault ? new Interruption({ kind: "trial-fault", key, fault }) : error;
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
      throw new Interruption({
        kind: "launch-fault",
        position,
        launch: factsOf(this.run),
        fault: asFault(error)!,
        lacksMemory,
      });
    }
  }
}
