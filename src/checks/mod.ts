/**
 * The checks, and the supervisor that runs them in child processes and confirms what they find.
 *
 * @module
 */
export { examineNode, firstGpuName } from "./node_health.ts";
export type { CheckOptions } from "./options.ts";
export { type ReplayRequest, replayTrace } from "./replay_trace.ts";
export { serveTask } from "./worker.ts";
export { readSuppressions } from "./suppressions.ts";
export { type DumpedArray, type DumpOptions, dumpRun } from "./dump.ts";
export { type Extract, type ExtractOptions, extractRun } from "./extract.ts";
export { DTYPES } from "./npy.ts";
export { savesTimes } from "./options.ts";
