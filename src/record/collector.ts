/** Accepts and drains the rings of all the processes of one recording. */
import { Ring } from "../../ffi/bridge.ts";
import { reasonOf } from "../support/errors.ts";
import { warn } from "../support/terminal.ts";
import type { RecordingWriter } from "../trace/mod.ts";
import { ProcessDrain } from "./process_drain.ts";
import type { RankGate } from "./rank_gate.ts";

export class Collector {
  /** Why the recording is not whole. */
  readonly problems: string[] = [];
  readonly totals = { processes: 0, events: 0, launches: 0 };
  readonly #drains = new Set<ProcessDrain>();
  /** Rings whose first event, which the gate needs, has not come yet. */
  readonly #undecided = new Set<Ring>();

  constructor(private readonly recording: RecordingWriter, private readonly gate?: RankGate) {}

  get livePids(): number[] {
    return [...this.#undecided, ...[...this.#drains].map(({ ring }) => ring)].map(({ pid }) => pid);
  }

  /** One round over every ring. Returns whether there may be more to do at once. */
  step(): boolean {
    let isBusy = this.#accept();
    for (const ring of this.#undecided) this.#decide(ring, this.gate!);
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
    for (const ring of this.#undecided) ring.close();
    this.#undecided.clear();
  }

  #accept(): boolean {
    let ring: Ring | undefined;
    try {
      ring = Ring.accept();
      if (!ring) return false;
      if (this.gate) this.#undecided.add(ring);
      else this.#begin(ring);
      return true;
    } catch (error) {
      this.#refuse(ring, reasonOf(error));
      // Others may be waiting behind it.
      return true;
    }
  }

  #decide(ring: Ring, gate: RankGate): void {
    let drain: ProcessDrain | undefined;
    try {
      const { hasData, hasEnded, isAbandoned } = ring.state();
      if (!hasData && !hasEnded && !isAbandoned) return;
      const batch = hasData ? gate.admit(ring) : undefined;
      if (batch) (drain = this.#begin(ring)).take(batch);
      else ring.close();
    } catch (error) {
      if (drain) this.#giveUp(drain, reasonOf(error));
      else this.#refuse(ring, reasonOf(error));
    }
    this.#undecided.delete(ring);
  }

  #begin(ring: Ring): ProcessDrain {
    const drain = new ProcessDrain(ring, this.recording.addProcess(ring.pid));
    this.#drains.add(drain);
    this.totals.processes++;
    return drain;
  }

  #refuse(ring: Ring | undefined, reason: string): void {
    ring?.close();
    this.#report(`${ring ? `process ${ring.pid}` : "a process"} is not recorded: ${reason}`);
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
