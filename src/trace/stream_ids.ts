/** Capture makes up ids for default streams, with low bytes that no real handle has. */
import type { Event } from "./generated/operations.ts";

export type StreamEvent = Event & { stream: bigint };

export const isLegacyStream = (id: bigint): boolean => (id & 0xffn) === 1n;

/** The legacy one, or a thread's own. */
export const isDefaultStream = (id: bigint): boolean => isLegacyStream(id) || (id & 0xffn) === 2n;
