/** What a tool declares, and what the engine gives it. docs/internals/adding-a-tool.md has a sample. */
import type { Finding } from "../model/mod.ts";
import { RegionLog } from "../regions/mod.ts";
import { type NodeCheck, ReplayRequirements } from "../replay/mod.ts";
import type { Chunk, RecordedProcess } from "../trace/mod.ts";
import type { ResultPlace } from "./dependents.ts";
import { DEVICE_FAULT } from "./device_faults.ts";
import type { MainPassResult } from "./faults.ts";
import type { GuardSettings } from "./guard/plan.ts";
import { Coverage } from "./results/coverage.ts";
import { ReadbackResults } from "./results/readback_results.ts";
import type { Measurements } from "./results/result.ts";
import { Scanner } from "./scanner.ts";
import type { AnyPass } from "./workers/pass.ts";
import type { CheckOptions, Task } from "./workers/protocol.ts";
import { Workers } from "./workers/workers.ts";

export interface Flag {
  /** As in `--guard-side <side>`. Its value is in the flags under its name in camel case. */
  usage: string;
  help: string;
  /** The heading in `--help`. By default, "Checks". */
  group?: string;
  /** What its value may be. */
  value?: "count" | "bytes" | "mebibytes" | string[];
  /** Whether the command that repeats a finding needs it. Only for a flag with no value. */
  isRepeated?: boolean;
}

export interface FindingKind {
  /** As in reports and suppressions. */
  name: string;
  /** `work` reads like "kernel `fill`", and `block` like "a 400-byte block". */
  headline(finding: Finding, words: { work: string; block: string }): string;
  /** The usual fix, for a row of each finding. */
  help?: string;
  /** For `gtrace explain`, in whole sentences. */
  explanation: { meaning: string; causes: string[]; fix: string };
  /** For the rows that show the finding's `block`, `neighbour` and `other`. */
  labels?: { block?: string; neighbour?: string; other?: string };
  /** For the page's drawing of the block: what happened to it, and whether it is shown as freed. */
  drawing?: { caption: string; isFreed?: boolean };
  /** Whether `gtrace extract` looks for it, which it can only if one launch alone shows it. */
  isExtractable?: boolean;
  /** Whether only the first from each place in a process is found, so that later tests may hide more. */
  isFoundOnce?: boolean;
}

export interface Tool<Flags = Record<string, unknown>> {
  /** Its key in the report's `coverage`. */
  name: string;
  /** What its coverage counts, in the singular. */
  subject: string;
  /**
   * For a tool that looks for bugs: which, and the flag that turns it on. A report says so when it is
   * off. With an `offFlag`, `gtrace check` runs it unless that is given. With `isDeep`,
   * `gtrace check --deep` runs it.
   */
  looksFor?: { what: string; flag: string; offFlag?: string; isDeep?: boolean };
  flags: Flag[];
  kinds: FindingKind[];
  /** Those that it runs with `workers.run`. */
  passes?: AnyPass[];
  /**
   * One of those that asks nothing, changes no memory and needs no serial replay. Unless the guard
   * is on, it runs inside the main pass, and its answer is in that one's `observed`.
   */
  observer?: AnyPass;
  /** Whether its results depend on nothing else running, so that processes must take turns. */
  needsIdleGpu?: boolean;
  /** How many replays it makes of a correct program, for the progress bar. */
  replays?: number;
  isOn(flags: Flags): boolean;
  /**
   * For a tool that works inside the recorded program: the variables that tell capture so. Its flags
   * are then `record`'s, and a replay runs it on the processes that were recorded with it.
   */
  recordWith?(flags: Flags): Record<string, string>;
  /** What it needs of the guard, which runs in the main pass for all tools at once. */
  guard?(flags: Flags): Partial<GuardSettings>;
  /** Checks one process, or one window of it. All tools start together, beside the main pass. */
  check(context: ToolContext, flags: Flags): Promise<void>;
  /** For adding facts to all tools' findings. It is called before the main pass, even if the tool is off. */
  details?(context: DetailContext, flags: Flags): Details | undefined;
  /** For `gtrace doctor`: whether what the tool depends on works. */
  examineNode?(): Promise<NodeCheck>;
}

export type DetailContext = Pick<ToolContext, "requirements" | "checks" | "note" | "workers">;

export interface Details extends Disposable {
  /** One of the tool's passes. Inside the main one, it sees each launch that the guard blames. */
  readonly witness?: Task["pass"];
  /** When all tools have ended. */
  add(findings: readonly Finding<number>[]): Promise<void>;
}

// deno-lint-ignore no-explicit-any
export type AnyTool = Tool<any>;

export interface ToolContext {
  readonly chunk: Chunk;
  readonly requirements: ReplayRequirements;
  readonly regions: RegionLog;
  readonly checks: CheckOptions;
  /** This tool's. Whatever it does not check, it counts here with the reason. */
  readonly coverage: Coverage;
  /** Shows each piece of work to `visit`, with no device. */
  scan: Scanner["scan"];
  /** Resolves when the main pass and the tools before this one have ended, and the GPU is free. */
  replayed(): Promise<Replayed>;
  /** The engine drops what the user has not selected, merges repeats and applies suppressions. */
  report(finding: Finding<number>): void;
  /** For what is worth knowing, and is no finding. */
  note(text: string, stack?: number): void;
  /** For passes. Before `replayed` has resolved, use `runEarly`, or one that is in the background. */
  readonly workers: Workers;
}

export interface Replayed {
  main: MainPassResult;
  /** Whether the main pass got through all the events. */
  reachedEnd: boolean;
  readbacks: ReadbackResults;
  /** Those of the tools before this one. */
  findings: readonly Finding<number>[];
  /** Which of the results these findings' bugs can have changed. */
  dependentsOf<T extends ResultPlace>(findings: Finding<number>[], results: T[]): Promise<Set<T>>;
  measurements: Measurements;
}

export function toolsOn(tools: AnyTool[], flags: object): AnyTool[] {
  return tools.filter((tool) => tool.isOn(flags));
}

/** Whether the process was recorded with this tool, which is one that has `recordWith`. */
export function wasRecordedWith({ recording }: RecordedProcess, tool: AnyTool): boolean {
  return recording.manifest.tools?.includes(tool.name) ?? false;
}

export function kindsOf(tools: AnyTool[]): Map<string, FindingKind> {
  return new Map([DEVICE_FAULT, ...tools.flatMap((it) => it.kinds)].map((it) => [it.name, it]));
}
