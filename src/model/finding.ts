/** What a replay concludes. `Stack` is an id inside the replay, and frames in a report. */
import type { Annotations } from "./annotations.ts";
import type { SourceFrame } from "./stacks.ts";

export const FINDING_KINDS = [
  "device-fault",
  "out-of-bounds",
  "use-after-free",
  "stream-race",
  "host-overwrite",
  "uninitialized-read",
] as const;
export type FindingKind = typeof FINDING_KINDS[number];
export type Side = "before" | "after";

export interface BlockFacts<Stack = SourceFrame[]> {
  address: number;
  bytes: number;
  allocatedAt: Stack;
  freedAt?: Stack;
}

/** An argument that is no pointer. Its type is unknown, so `value` is its bits, in hex. */
export interface Scalar {
  index: number;
  bytes: number;
  value: string;
}

/** One run of a kernel, or a copy or a fill. */
export interface LaunchFacts<Stack = SourceFrame[]> {
  event: number;
  /** Its index in the graph that `event` launched. */
  node: number | null;
  call: string;
  /** The kernel's name, as the compiler mangled it. */
  symbol: string | null;
  stream: string;
  grid: number[];
  threads: number[];
  scalars: Scalar[];
  launchedAt: Stack;
}

export interface Finding<Stack = SourceFrame[]> extends LaunchFacts<Stack>, Partial<Annotations> {
  kind: FindingKind;
  /** How many launches did the same. */
  count: number;
  side?: Side;
  argument?: { index: number; offset: number; address: number };
  block?: BlockFacts<Stack>;
  /** Known where the access changed memory or a result. */
  access?: "read" | "write";
  /** How far from the block the furthest byte written was: 1 is the adjacent byte. */
  distance?: number;
  /** The live block that the access reached, or that has the memory now. */
  neighbour?: BlockFacts<Stack>;
  /** For a race, the work that is not ordered after this. For a read, the readback that it changes. */
  other?: LaunchFacts<Stack>;
  /** For a fault: the driver's name for it, and what the device printed. */
  error?: string;
  message?: string;
}

export interface LaunchCounts {
  total: number;
  /** Those that were not run, because they depend on other processes. Only a result has it. */
  substituted?: number;
  guarded: number;
  partlyGuarded: number;
  /** By reason. */
  unguarded: Record<string, number>;
  partlyGuardedFor: Record<string, number>;
}

export interface ReadbackCounts {
  equal: number;
  nondeterministic: number;
  diverged: number;
  /** The program never waited for these, so there is nothing to compare with. */
  unobserved: number;
}

/** The launches of one kernel, each timed alone after a run to warm up. */
export interface KernelTiming {
  symbol: string;
  launches: number;
  milliseconds: number;
  replacement?: {
    path: string;
    milliseconds: number;
    changedLaunches: number;
    firstChangedEvent: number | null;
  };
}

export interface ProcessIdentity {
  host: string;
  rank: number | null;
  pid: number;
}

/** The outcome for one process. */
export interface ProcessResult extends ProcessIdentity {
  findings: Finding[];
  /** Those that the user has silenced, each with the rule that did. */
  suppressed: { finding: Finding; rule: string }[];
  launches: LaunchCounts;
  readbacks: ReadbackCounts;
  unsupported: Record<string, number>;
  /** The first launch of each kernel that gave two results from the same inputs. */
  nondeterministic: LaunchFacts[];
  /** The first few readbacks that differ with no explanation. */
  divergences: { event: number; address: number; bytes: number; at: SourceFrame[] }[];
  timings: KernelTiming[];
  /** Each stands in the way of a clean verdict. */
  problems: string[];
  /** Worth knowing, and no bar to one. */
  notes: string[];
  isTranslated: boolean;
  hasHung: boolean;
  startupSeconds: number;
}

export interface ReplayResult {
  processes: ProcessResult[];
  /** Of the trace as a whole. */
  problems: string[];
  seconds: number;
}
