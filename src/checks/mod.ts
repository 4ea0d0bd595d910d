/**
 * The checks, and the supervisor that runs them in child processes and confirms what they find.
 *
 * @module
 */
export { firstGpuName } from "../replay/mod.ts";
export { type DumpedArray, type DumpOptions, dumpRun } from "./extract/dump.ts";
export { type Extract, type ExtractOptions, extractRun } from "./extract/extract.ts";
export { DTYPES } from "./extract/npy.ts";
export { examineNode } from "./node_health.ts";
export { savesTimes } from "./options.ts";
export { type ReplayRequest, replayTrace } from "./replay_trace.ts";
export { readSuppressions } from "./suppressions.ts";
export { serveTask } from "./worker.ts";
