/** What a supervisor and its worker say to each other, as JSON. */
import type {
  Finding,
  KernelTiming,
  LaunchFacts,
  MemoryState,
  ReadbackCounts,
  RegionOptions,
} from "../model/mod.ts";
import type { Range } from "../regions/mod.ts";
import type { Difference, ReplayOptions, Unfinished } from "../replay/mod.ts";
import type { Ledger } from "./ledger.ts";
import type { CheckOptions } from "./options.ts";

/** Starts each message, since kernels print to the same pipe. */
export const MESSAGE_MARK = "\x1egtrace:";

export interface Fault {
  /** The driver's name for it, or `hang`. */
  error: string;
  isMisaligned: boolean;
}

/** One word among one kernel run's arguments. */
export interface WordPlace {
  event: number;
  node: number | null;
  offset: number;
}

/** Fresh memory gets zeros, except for the allocations that get the pattern. */
export interface Filling {
  pattern: number;
  /** Those before this event get it. */
  to: number;
  /** Stacks whose allocations always get zeros. */
  exempt: number[];
}

/** Recorded memory whose bytes are in `<file>.before`, and for a result in `<file>.after`. */
export interface SavedRange extends Range {
  file: string;
}

export interface SavedGlobal extends SavedRange {
  module: number;
  name: string;
}

/** One kernel run's memory. */
export interface SavedRun {
  /** Every segment, and the blocks of those that it can reach. */
  memory: MemoryState;
  /** What its arguments point into, and the trace lacks. */
  unseen: Range[];
  pageBytes: number;
  /** The pointers among its arguments. One to unmapped memory has no file. */
  pointers: { index: number; offset: number; value: number; file?: string }[];
  /** What those lead to, directly or through stored pointers. */
  reach: SavedRange[];
  globals: SavedGlobal[];
  /** The margins of the reach, as they were before the run. */
  surroundings: SavedRange[];
  /** False if it faulted. */
  hasResult: boolean;
}

/** Each replay of the events does one of these, as `asks` says, and has an answer. */
export interface Passes {
  /** Runs the guard, and pins down faults. Its results go into the ledger. */
  check: { asks: object; answer: undefined };
  /** Finds nondeterministic launches, trying harder before the event `thoroughUntil`. */
  explain: { asks: { thoroughUntil: number; differing: number[] }; answer: LaunchFacts<number>[] };
  /** The same up to the event `until`. Gives the event and address of each readback that they reach. */
  forecast: {
    asks: { until: number };
    answer: { sources: LaunchFacts<number>[]; reached: [number, number][] };
  };
  /** Finds which of these words their kernels follow as pointers. */
  follow: { asks: { words: WordPlace[] }; answer: boolean[] };
  /** Fills fresh memory, and digests the readbacks up to the event `until`. */
  fill: {
    asks: { filling: Filling; until: number };
    answer: { digests: Record<number, string>; allocations: { event: number; stack: number }[] };
  };
  /** Finds the first work whose results depend on the fill of the allocation at `filling.to`. */
  blame: {
    asks: { filling: Filling; until: number };
    answer: Finding<number> | undefined;
  };
  /** Saves one kernel run's memory, with `margin` bytes on each side, to files in `folder`. */
  snapshot: {
    asks: { event: number; node: number | null; folder: string; margin: number };
    answer: SavedRun | undefined;
  };
  time: { asks: object; answer: KernelTiming[] };
}

export type PassName = keyof Passes;
export type Pass = { [Name in PassName]: { name: Name } & Passes[Name]["asks"] }[PassName];

export interface Task {
  trace: string;
  chunk: string;
  regions: RegionOptions;
  options: ReplayOptions;
  checks: CheckOptions;
  pass: Pass;
  ledger: Ledger;
  /** Trials that have faulted. They are not run again. */
  faults: Record<string, Fault>;
  /** Kernel runs before this position are waited for one by one. */
  watchUntil: number;
  /** Positions of runs that fault, and are left out. */
  skipped: number[];
  /** By kernel id: whether it waits for the host to write to memory while it runs. */
  handshakes: Record<number, boolean>;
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
  /** A kernel and the host disagree about host memory, so the opposite guess is worth a try. */
  | { kind: "handshake"; kernel: number; waits: boolean }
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

export interface Outcome<Name extends PassName = PassName> {
  ending: Ending;
  ledger: Ledger;
  /** Both are absent if the replay never began. */
  seen?: Observations;
  answer?: Passes[Name]["answer"];
}

export type Message =
  | { type: "log" | "warning"; text: string }
  | { type: "progress"; event: number; launches: number; patienceMs: number }
  | { type: "divergence"; event: number; freeBytes: number }
  | { type: "outcome"; outcome: Outcome };

/** Ends a worker from inside a check. */
export class Interruption extends Error {
  constructor(readonly ending: Ending) {
    super(ending.kind);
  }
}
