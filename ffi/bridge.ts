/**
 * The typed face of native/bridge.
 *
 * @module
 */
export * from "./bridge/amd.ts";
export { NoRoom } from "./bridge/calls.ts";
export * from "./bridge/processes.ts";
export * from "./bridge/ring.ts";
export * from "./bridge/storage.ts";
export * from "./bridge/symbols.ts";
