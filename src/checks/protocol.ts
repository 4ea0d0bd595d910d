/** What a supervisor and its worker say to each other, as JSON. */
import type { LaunchFacts, ReadbackCounts, RegionOptions } from "../model/mod.ts";
import type { Difference, ReplayOptions } from "../replay/mod.ts";
import type { Ledger } from "./ledger.ts";
import type { CheckOptions } from "./options.ts";

/** Starts each message, since kernels print to the same pipe. */
export const MESSAGE_MARK = "\x1egtrace:";

export interface Fault {
  /** The driver's name for it, or `hang`. */
  error: string;
  isMisaligned: boolean;
}

export interface Task {
  trace: string;
  chunk: string;
  regions: RegionOptions;
  options: ReplayOptions;
  checks: CheckOptions;
  ledger: Ledger;
  /** Trials that have faulted. They are not run again. */
  faults: Record<string, Fault>;
  /** Kernel runs before this position are waited for one by one. */
  watchUntil: number;
  /** Positions of runs that fault, and are left out. */
  skipped: number[];
  /** Looks for nondeterminism in place of checking, and harder before the event `thoroughUntil`. */
  explain?: { thoroughUntil: number; differing: number[] };
}

/** Why a worker stopped. */
export type Ending =
  | { kind: "done" }
  /** It could not start. */
  | { kind: "refused"; message: string }
  | { kind: "unplaced" }
  /** It met something that cannot be replayed. */
  | { kind: "stopped"; message: string }
  | { kind: "trial-fault"; key: string; fault: Fault }
  /** The launch faults as it was recorded. */
  | {
    kind: "launch-fault";
    position: number;
    launch: LaunchFacts<number>;
    fault: Fault;
    lacksMemory: boolean;
  }
  /** Something went wrong in runs that were not waited for, up to `until`. */
  | { kind: "recheck"; until: number; fault?: Fault; inFlight: LaunchFacts<number>[] }
  | { kind: "hang"; milliseconds: number; inFlight: LaunchFacts<number>[] };

/** What a worker saw on its way, which the next would see again. */
export interface Observations {
  launches: number;
  readbacks: ReadbackCounts;
  divergences: Difference[];
  nondeterministic: LaunchFacts<number>[];
  /** The launches before the recording's first device error. */
  beforeRecordedError: LaunchFacts<number>[];
  failures: string[];
  untranslated: string[];
  forcedWaits: number;
  isTranslated: boolean;
  startupSeconds: number;
}

export interface Outcome {
  ending: Ending;
  ledger: Ledger;
  /** Absent if the replay never began. */
  seen?: Observations;
}

export type Message =
  | { type: "log" | "warning"; text: string }
  | { type: "progress"; event: number; launches: number; patienceMs: number }
  | { type: "outcome"; outcome: Outcome };

/** Ends a worker from inside a check. */
export class Interruption extends Error {
  constructor(readonly ending: Ending) {
    super(ending.kind);
  }
}
