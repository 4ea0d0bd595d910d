/** Accepts and drains the rings of all the processes of one recording. */
import { Ring } from "../../ffi/bridge.ts";
import { reasonOf } from "../support/errors.ts";
import { warn } from "../support/terminal.ts";
import type { RecordingWriter } from "../trace/mod.ts";
import { ProcessDrain } from "./process_drain.ts";

export class Collector {
  /** Why the recording is not whole. */
  readonly problems: string[] = [];
  readonly totals = { processes: 0, events: 0, launches: 0 };
  readonly #drains = new Set<ProcessDrain>();

  constructor(private readonly recording: RecordingWriter) {}

  get livePids(): number[] {
    return [...this.#drains].map((drain) => drain.ring.pid);
  }

  /** One round over every ring. Returns whether there may be more to do at once. */
  step(): boolean {
    let isBusy = this.#accept();
    for (const drain of this.#drains) {
      try {
        const state = drain.step(this.recording.packs);
        isBusy ||= state === "busy";
        if (state === "abandoned") throw new Error("capture gave up");
        if (state === "ended") this.#close(drain);
      } catch (error) {
        this.#giveUp(drain, reasonOf(error));
      }
    }
    return isBusy;
  }

  /** Stops recording the processes that are still running. */
  leave(reason: string): void {
    for (const drain of this.#drains) this.#giveUp(drain, reason);
  }

  #accept(): boolean {
    let ring: Ring | undefined;
    try {
      ring = Ring.accept();
      if (!ring) return false;
      this.#drains.add(new ProcessDrain(ring, this.recording.addProcess(ring.pid)));
      this.totals.processes++;
      return true;
    } catch (error) {
      ring?.close();
      this.#report(
        `${ring ? `process ${ring.pid}` : "a process"} is not recorded: ${reasonOf(error)}`,
      );
      // Others may be waiting behind it.
      return true;
    }
  }

  #close(drain: ProcessDrain): void {
    if (!this.#drains.delete(drain)) return;
    this.totals.events += drain.eventCount;
    this.totals.launches += drain.launches;
    drain.close();
  }

  #giveUp(drain: ProcessDrain, reason: string): void {
    this.#report(`process ${drain.ring.pid} is recorded only in part: ${reason}`);
    try {
      this.#close(drain);
    } catch {
      // The disk that has just failed is failing again.
    }
  }

  #report(problem: string): void {
    if (this.problems.includes(problem)) return;
    this.problems.push(problem);
    warn(problem);
  }
}
