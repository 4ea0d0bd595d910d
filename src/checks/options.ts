import type { LaunchFacts, Side } from "../model/mod.ts";
import { nameFilter } from "./kernel_names.ts";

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
  races: boolean;
  poison: boolean;
  /** Times the selected launches. */
  timing: boolean;
  replacements: { name: string; path: string }[];
  /** Prints a line after each so many launches. */
  progressLaunches?: number;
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

/** Only the times of all the work make a timeline. */
export function savesTimes({ timing, event, kernelFilter }: CheckOptions): boolean {
  return timing && event === undefined && kernelFilter === undefined;
}

/** Whether `--event` and `--kernel-filter` let this work be blamed. */
export function isSelected(checks: CheckOptions, { event, symbol }: LaunchFacts<number>): boolean {
  return (checks.event ?? event) === event && nameFilter(checks.kernelFilter)(symbol ?? "");
}
