/**
 * Runs tools over a trace. It owns the workers, their restarts, the guard's trials, the coverage and
 * the verdict, and names no tool.
 *
 * @module
 */
export { DEVICE_FAULT, seenToFinish } from "./device_faults.ts";
export { type MainPassResult, runMainPass } from "./faults.ts";
export { isWorthNaming, type LargeSegment } from "./guard/large_segments.ts";
export { addOmissions, type Omission, type OmissionCounts, OMISSIONS } from "./guard/omissions.ts";
export { type GuardSettings, patched } from "./guard/plan.ts";
export type { Observed } from "./guard/state.ts";
export { isNamed, nameFilter } from "./kernel_names.ts";
export { type ChunkReplay, prepareChunk, type ReplayRequest, replayTrace } from "./replay_trace.ts";
export { type BaselineFinding, readBaseline } from "./results/baseline.ts";
export { Coverage, failure, type Reason } from "./results/coverage.ts";
export {
  firstInEachTest,
  type MergedFinding,
  mergedFindings,
  type Occurrence,
} from "./results/findings.ts";
export { ReadbackResults } from "./results/readback_results.ts";
export { resolveLaunch } from "./results/resolve.ts";
export type {
  KernelTiming,
  LaunchCounts,
  Measurements,
  ProcessIdentity,
  ProcessResult,
  Remark,
  ReplayResult,
} from "./results/result.ts";
export { parseSuppressions, readSuppressions, suppressionFor } from "./results/suppressions.ts";
export { type TestVerdict, testVerdicts } from "./results/tests.ts";
export type { KnownFindings } from "./results/triage.ts";
export { assess, type Assessment, exitStatus, programFailed } from "./results/verdict.ts";
export { Scanner } from "./scanner.ts";
export { serveSurvey, SURVEY_COMMAND } from "./scheduling/survey.ts";
export { mergeShards } from "./shards/merge.ts";
export { replayShard } from "./shards/replay_shard.ts";
export type { Shard } from "./shards/split.ts";
export { isSelected, selectsAll } from "./selection.ts";
export {
  type AnyTool,
  type DetailContext,
  type Details,
  type FindingKind,
  type Flag,
  kindsOf,
  type Replayed,
  type Tool,
  type ToolContext,
  toolsOn,
  wasRecordedWith,
} from "./tool.ts";
export { OVERRUN_COMMAND } from "./workers/child.ts";
export { Attempts } from "./workers/attempts.ts";
export type { Pass, PassInspector, WorkerContext } from "./workers/pass.ts";
export { type Outcome, type Task, WorkerStop } from "./workers/protocol.ts";
export { Replacements } from "./workers/replacements.ts";
export { serveTask } from "./workers/worker.ts";
export { type EarlyRun, type PassResult, whyItEnded, Workers } from "./workers/workers.ts";
