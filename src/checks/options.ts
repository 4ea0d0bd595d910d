import type { Side } from "../model/mod.ts";

/** What a replay looks for, beside faults and differing readbacks. */
export interface CheckOptions {
  /** The unit that is put between guard pages. */
  guard: "blocks" | "segments" | "none";
  sides: Side[];
  /** Keeps each copy at its original's offset within a page. */
  exactAlign: boolean;
  minBytes: number;
  /** 0 for no limit. */
  maxBytes: number;
  /** For the guard's slots. By default, half of the device memory that is free. */
  budgetBytes?: number;
  strict: boolean;
  /** Checks only the launch with this event number. */
  event?: number;
  /** Checks only the kernels whose names hold this. */
  kernelFilter?: string;
  syncAfterLaunch: boolean;
  requireDeterministic: boolean;
}

export function needsTrials(checks: CheckOptions): boolean {
  return checks.guard !== "none" || checks.strict;
}
