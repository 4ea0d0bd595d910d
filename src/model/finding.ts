/** What a replay concludes. `Stack` is an id inside the replay, and frames in a report. */
import type { SourceFrame } from "./stacks.ts";

export type FindingKind = "device-fault" | "out-of-bounds" | "use-after-free";
export type Side = "before" | "after";

export interface BlockFacts<Stack = SourceFrame[]> {
  address: number;
  bytes: number;
  allocatedAt: Stack;
  freedAt?: Stack;
}

/** One run of a kernel. */
export interface LaunchFacts<Stack = SourceFrame[]> {
  event: number;
  /** Its index in the graph that `event` launched. */
  node: number | null;
  /** As the compiler mangled it. */
  symbol: string;
  stream: string;
  grid: number[];
  threads: number[];
  launchedAt: Stack;
}

export interface Finding<Stack = SourceFrame[]> extends LaunchFacts<Stack> {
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
  /** The live block that the access reached. */
  neighbour?: BlockFacts<Stack>;
  /** For a fault: the driver's name for it, and what the device printed. */
  error?: string;
  message?: string;
}

export interface LaunchCounts {
  total: number;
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

export interface ProcessIdentity {
  host: string;
  rank: number | null;
  pid: number;
}

/** The outcome for one process. */
export interface ProcessResult extends ProcessIdentity {
  findings: Finding[];
  launches: LaunchCounts;
  readbacks: ReadbackCounts;
  unsupported: Record<string, number>;
  /** The first launch of each kernel that gave two results from the same inputs. */
  nondeterministic: LaunchFacts[];
  /** The first few readbacks that differ with no explanation. */
  divergences: { event: number; address: number; bytes: number; at: SourceFrame[] }[];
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
