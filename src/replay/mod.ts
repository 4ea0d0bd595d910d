/**
 * Replays one process's events on a device, and lends the checks a workbench for trials.
 *
 * @module
 */
export { DeviceError, DeviceFault, oneRow, OutOfMemory } from "../../ffi/device.ts";
export { merged, PlacementFailed, roundDown, roundUp } from "./address_map.ts";
export { dryRun } from "./dry_run.ts";
export { ReplayStopped } from "./event_failures.ts";
export { nodeEvent, type NodePlace } from "./graph_nodes.ts";
export type { Inspector, KernelRun } from "./inspector.ts";
export type { Answer } from "./jobs.ts";
export type { ReplayOptions } from "./options.ts";
export { firstGpuName, probeDevices } from "./probe.ts";
export type { Difference } from "./readbacks.ts";
export { Replayer } from "./replayer.ts";
export type { Slot } from "./slots.ts";
export type { Unfinished } from "./stranded_streams.ts";
export { Hang } from "./streams.ts";
export { TransferTimer } from "./transfer_timer.ts";
export { sourceOf, sourceSpanOf, spansOf } from "./transfers.ts";
export { Trial } from "./trial.ts";
export type { Workbench } from "./workbench.ts";
