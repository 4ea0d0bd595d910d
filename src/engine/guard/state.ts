/** What the guard has found and learned so far. It passes from each worker to the next as JSON. */
import type { Finding, LaunchFacts } from "../../model/mod.ts";
import type { LargeSegment } from "./large_segments.ts";
import type { Omission, OmissionCounts } from "./omissions.ts";

/** What earlier launches of a kernel have shown. */
export interface KernelFacts {
  /** The alignment that its blocks' copies keep. */
  alignment: number;
  /**
   * Structs carry stale bytes, and a small field under the top of an old pointer looks like a pointer
   * into the middle of a block. Such words are moved with their blocks until a trial shows whether
   * this kernel dereferences any of them.
   */
  ambiguousWords: "untested" | "unused" | "used";
  /** Whether it may dereference an ambiguous word that looks like a count. If not, none is moved. */
  usesSmallWords?: boolean;
  /** Offsets of ambiguous words that it has been shown not to dereference. */
  unusedOffsets: number[];
  /** Offsets of ambiguous words that have been moved in a launch that was waited for. */
  triedOffsets: number[];
  /** Whether a shadow run may need longer than is allowed for one that moves an ambiguous word. */
  isSlow?: true;
  /** Offsets of words that mark the end of a block, where they could also be the next one's start. */
  endOffsets: number[];
  /** Why a word is left as it is, by its offset, or by `<offset>@<stack>` for one call site. */
  leftInPlace: Record<string, Omission>;
  /** Whether it gives two results from the same inputs. */
  isNondeterministic: boolean;
  /** Whether it has changed its module's variables, which its shadow runs must then restore. */
  writesVariables: boolean;
  /** Whether each launch must be waited for. Otherwise that stops after a clean one. */
  needsWaiting: boolean;
  cleanRuns: number;
  /** Whether the device has had no room to diagnose one of its launches. The later ones are guarded in place. */
  lacksRoom?: true;
  /** The same facts, for the pointers that it loads from memory. */
  indirect?: KernelFacts;
}

/** A finding, before a tool has given it a kind. */
export type Observed = Omit<Finding<number>, "kind">;

export interface GuardState {
  /** By kernel id. */
  kernels: Record<number, KernelFacts>;
  overruns: Observed[];
  danglingUses: Observed[];
  /** Launches that went wrong in a shadow run, where the trials could not tell why. */
  unexplained: LaunchFacts<number>[];
  /** Launches, by whether all, some or none of their blocks were guarded. */
  bounds: { checked: number; partly: OmissionCounts; not: OmissionCounts };
  /** Launches, by whether all their pointers are known to be to live blocks. */
  lifetimes: { checked: number; not: OmissionCounts };
  /** By address. */
  largeSegments: Record<number, LargeSegment>;
  /** The positions of the launches that had no room for copies, and are still to be guarded in place. */
  withoutRoom: number[];
  /** Whether guarding in place has changed a readback. */
  hasChangedReadback: boolean;
  /** How often launches that were not waited for had to be run again. */
  reruns: number;
  /** Whether shadow runs have used cached copies, or must not. */
  slotCache: "unused" | "used" | "off";
}

export function emptyGuardState(): GuardState {
  return {
    kernels: {},
    overruns: [],
    danglingUses: [],
    unexplained: [],
    bounds: { checked: 0, partly: {}, not: {} },
    lifetimes: { checked: 0, not: {} },
    largeSegments: {},
    withoutRoom: [],
    hasChangedReadback: false,
    reruns: 0,
    slotCache: "unused",
  };
}

export function noKernelFacts(): KernelFacts {
  return {
    alignment: 16,
    ambiguousWords: "untested",
    unusedOffsets: [],
    triedOffsets: [],
    endOffsets: [],
    leftInPlace: {},
    isNondeterministic: false,
    writesVariables: false,
    needsWaiting: false,
    cleanRuns: 0,
  };
}

export function kernelFactsOf(state: GuardState, kernel: number): KernelFacts {
  return state.kernels[kernel] ??= noKernelFacts();
}
