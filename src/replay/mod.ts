/**
 * Replays one process's events on a device, and lends the checks a workbench for trials.
 *
 * @module
 */
export { DeviceError, DeviceFault, OutOfMemory } from "../../ffi/device.ts";
export { LOW_HALF, merged, PlacementFailed, roundDown, roundUp } from "./address_map.ts";
export { dryRun } from "./dry_run.ts";
export type { Inspector, KernelRun } from "./inspector.ts";
export type { Answer } from "./jobs.ts";
export type { ReplayOptions } from "./options.ts";
export { firstGpuName, probeDevices, type ProbeResult } from "./probe.ts";
export type { Difference } from "./readbacks.ts";
export { Replayer, ReplayStopped } from "./replayer.ts";
export { Hang } from "./streams.ts";
export type { Slot } from "./slots.ts";
export type { Unfinished } from "./stranded_streams.ts";
export { nodeEvent } from "./whole_graphs.ts";
export { Trial } from "./trial.ts";
export type { Workbench } from "./workbench.ts";
export { sourceOf, spanOf, spansOf } from "./transfers.ts";
export { TransferTimer } from "./transfer_timer.ts";
