/** What a supervisor and its worker say to each other, as JSON. */
import type { LaunchFacts } from "../../model/mod.ts";
import type { RegionOptions } from "../../regions/mod.ts";
import type { Difference, ReadbackCounts, ReplayOptions, Unfinished } from "../../replay/mod.ts";
import type { EventNumber } from "../../trace/mod.ts";
import type { GuardSettings } from "../guard/plan.ts";
import type { GuardState } from "../guard/state.ts";

/** Starts each message, since kernels print to the same pipe. */
export const MESSAGE_MARK = "\x1egtrace:";

export interface Fault {
  /** The driver's name for it, or `hang`. */
  error: string;
  isMisaligned: boolean;
}

/** What the engine checks in every replay, whichever tools are on. */
export interface CheckOptions {
  /** Checks only the launch with this event number. */
  event?: EventNumber;
  /** Checks only the kernels whose names hold this. */
  kernelFilter?: string;
  replacements: { name: string; path: string }[];
  /** Prints a line after each so many launches. */
  progressLaunches?: number;
  syncAfterLaunch: boolean;
}

/**
 * How far the main pass has come. A fault kills its worker, so this passes from each worker to the
 * next, which replays up to `position` with no checks and goes on from there.
 */
export interface Progress {
  /** Every kernel run before this one has been checked and counted. */
  position: number;
  guard: GuardState;
}

export interface Task {
  trace: string;
  chunk: string;
  regions: RegionOptions;
  options: ReplayOptions;
  checks: CheckOptions;
  /** Undefined if no tool uses the guard. */
  guard: GuardSettings | undefined;
  pass: { name: string; asks: unknown };
  /** The names of the passes that run inside the main one. */
  observers?: string[];
  /** Passes whose `launch` the main one calls for each run that the guard blames, before it runs. */
  witnesses?: Task["pass"][];
  progress: Progress;
  /** Where the main pass may keep a checkpoint, once it has had to start again. */
  checkpointFolder?: string;
  /** Trials that have faulted. They are not run again. */
  faults: Record<string, Fault>;
  /** Kernel runs before this position are waited for one by one. */
  waitEachUntil: number;
  /** Positions of runs that fault, and are left out. */
  skipped: number[];
  /** By kernel id: whether it waits for the host to write to memory while it runs. */
  hostSignals: Record<number, boolean>;
}

/** Why a worker stopped. */
export type Ending =
  | { kind: "done" }
  /** It could not start. */
  | { kind: "refused"; message: string }
  /** The recorded addresses were taken. Another process may have them free. */
  | { kind: "unplaced" }
  /** Its share of the GPU's memory was too small. */
  | { kind: "crowded" }
  /** It faulted, and a pointer that gtrace cannot see may lead to a peer's mapping that has no memory. */
  | { kind: "lacks-peers" }
  /** It met something that cannot be replayed. */
  | { kind: "stopped"; message: string }
  | { kind: "trial-fault"; key: string; fault: Fault }
  /** A trial has changed memory for good. The pass's answer has its outcome. */
  | { kind: "trial-done" }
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
  /** A kernel and the host disagree about host memory, so the opposite guess is worth a try. */
  | { kind: "host-signal"; kernel: number; waits: boolean }
  | { kind: "hang"; milliseconds: number; inFlight: LaunchFacts<number>[] };

/** What a worker saw on its way, which the next would see again. */
export interface Observations {
  launches: number;
  readbacks: ReadbackCounts;
  divergences: Difference[];
  /** The launches before the recording's first device error. */
  beforeRecordedError: LaunchFacts<number>[];
  failures: string[];
  untranslated: string[];
  forcedWaits: number;
  substituted: { collective: number; own: number };
  unfinished: Unfinished | undefined;
  isTranslated: boolean;
  startupSeconds: number;
}

export interface Outcome<Answer = unknown> {
  ending: Ending;
  progress: Progress;
  /** Both are absent if the replay never began. */
  seen?: Observations;
  answer?: Answer;
  /** The observers' answers, by their names. */
  observed?: Record<string, unknown>;
}

export type Message =
  | { type: "log" | "warning"; text: string }
  /** From the supervisor, when it starts a worker. */
  | { type: "start"; pass: string }
  | { type: "progress"; event: number; launches: number; watchdogMs: number }
  /** These two come from the main pass, and say whether the GPU has room for others beside it. */
  | { type: "launched"; hasRoom: boolean }
  | { type: "divergence"; event: number; hasRoom: boolean }
  | { type: "outcome"; outcome: Outcome };

/** Ends a worker from inside a check. */
export class WorkerStop extends Error {
  constructor(readonly ending: Ending) {
    super(ending.kind);
  }
}
