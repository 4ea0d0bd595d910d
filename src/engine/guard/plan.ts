/** Decides what to do with each pointer among a launch's arguments. */
import type { ReplayAddress } from "../../../ffi/brands.ts";
import {
  argumentAt,
  type Block,
  endOf,
  isHostMemory,
  type Reference,
  type Segment,
  type Side,
  writeWord,
} from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import {
  type KernelRun,
  LOW_HALF,
  type ReplayRange,
  type Slot,
  type TrialContext,
} from "../../replay/mod.ts";
import type { Omission } from "./omissions.ts";
import type { KernelFacts } from "./state.ts";

/** A word's low half that is under this is taken for a count. */
const COUNT_LIMIT = 1 << 20;

export interface GuardSettings {
  /** What is put between guard pages. */
  unit: "blocks" | "segments" | "none";
  sides: Side[];
  /** Keeps each copy at its original's offset within a page. */
  exactAlign: boolean;
  minBytes: number;
  /** 0 for no limit. */
  maxBytes: number;
  /** For the slots. By default, half of the device memory that is free. */
  budgetBytes?: number;
  /** Whether a kernel that dereferences a pointer to no live block is reported. */
  reportsDangling: boolean;
  /** The events at which the running test changes. */
  testStarts?: number[];
}

/** Each tool that uses the guard changes some of these. */
export const IDLE_GUARD: GuardSettings = {
  unit: "none",
  sides: ["after", "before"],
  exactAlign: false,
  minBytes: 0,
  maxBytes: 0,
  reportsDangling: false,
};

export const VECTOR_ALIGNMENT = 16;
/** A slot has at least this much room at a copy's unguarded end. */
export const NEIGHBOUR_BYTES = 16;
/** What the driver promises for an allocation. */
export const FULL_ALIGNMENT = 256;
/** Flipped in a word's sixth byte, it points at nothing, and any small field below it is unharmed. */
const INVALID_BIT = 0x40;
/**
 * Large and finite as floats, so that a read that is multiplied by zero changes nothing. A maximum
 * shows the positive one, a minimum the negative one, and a test for zero either.
 */
export const CANARY_PAIRS: Record<Side, number>[] = [{ after: 0x5a, before: 0 }, {
  after: 0xc3,
  before: 0,
}];

/** A block, or a segment, that is copied to a slot. */
export interface GuardedBlock {
  block: Block;
  /** At replay's address. */
  range: ReplayRange;
  words: Reference[];
}

export interface GuardPlan {
  /** The smallest comes first. */
  units: GuardedBlock[];
  /** Its module's variables, at replay's addresses. */
  variables: ReplayRange[];
  /** What else the launch can write in place. */
  kept: ReplayRange[];
  /** Words that the kernel should not dereference. They are made to point at nothing. */
  invalidated: Reference[];
  /** Why some blocks are not guarded. */
  omissions: Omission[];
  /** Why it is unknown whether some pointer's block is live. */
  lifetimeOmission?: Omission;
  alignment: number;
  /** The most that slots may take between launches. One launch may take more. */
  poolBytes: number;
  /** What the units' slots take. */
  slotBytes: number;
  /** With 1, the layouts take turns in each slot. That is for a launch that would exceed the pool. */
  copiesInSlot: 1 | 2;
  isOverBudget: boolean;
  /** What the slack holds in each layout. */
  canaries: Record<Side, number>;
}

/** A pointer into the middle of a block, inside a struct, may be stale bytes. */
export function isAmbiguous(run: KernelRun, word: Reference): boolean {
  return word.kind === "block" && word.value !== word.block.address &&
    !argumentAt(run.kernel, word.offset)!.isWhole;
}

export function movedAmbiguousWords(run: KernelRun, { units }: GuardPlan): Reference[] {
  return units.flatMap(({ words }) => words.filter((word) => isAmbiguous(run, word)));
}

/**
 * For an ambiguous word. If its low half is a small number, it is far more often a count than a
 * pointer, and moving it would give the kernel a huge count, on which it may run for hours.
 */
function isPresumedUnused({ offset, value }: Reference, facts: KernelFacts): boolean {
  return facts.ambiguousWords === "unused" || facts.unusedOffsets.includes(offset) ||
    !facts.usesSmallWords && value % LOW_HALF < COUNT_LIMIT;
}

/** The word as a reference to the block that ends where it points, if one does. */
function asEnd(context: TrialContext, { offset, value }: Reference): Reference | undefined {
  const [block, segment] = [context.blockAt(value - 1), context.segmentAt(value - 1)];
  return block && segment && endOf(block) === value
    ? { kind: "block", offset, value, block, segment }
    : undefined;
}

export function planGuard(
  context: TrialContext,
  run: KernelRun,
  settings: GuardSettings,
  facts: KernelFacts,
  turn: number,
): GuardPlan {
  const alignment = settings.exactAlign ? context.pageBytes : facts.alignment;
  const budgetBytes = settings.budgetBytes ?? context.freeBytes / 2;
  const plan: GuardPlan = {
    units: [],
    variables: context.variables.of(run),
    kept: [...run.globals],
    invalidated: [],
    omissions: [],
    alignment,
    poolBytes: settings.budgetBytes ?? Math.min(budgetBytes, context.spareBytes),
    slotBytes: 0,
    copiesInSlot: 2,
    isOverBudget: false,
    canaries: CANARY_PAIRS[turn % CANARY_PAIRS.length],
  };
  const leavesAny = Object.keys(facts.leftInPlace).length > 0;
  const leftFor = ({ offset }: Reference): Omission | undefined =>
    leavesAny
      ? facts.leftInPlace[offset] ?? facts.leftInPlace[`${offset}@${run.event.stack}`]
      : undefined;
  const keep = (range: Range, reason?: Omission): void => {
    plan.kept.push(
      ...context.locate(range).filter((part) =>
        !plan.kept.some((it) => it.address === part.address && it.bytes >= part.bytes)
      ),
    );
    if (reason) plan.omissions.push(reason);
  };

  // Inside a struct, a word that cannot be checked is most likely stale bytes.
  const isWhole = ({ offset }: Reference): boolean => argumentAt(run.kernel, offset)!.isWhole;

  const groups = new Map<Block, Reference[]>();
  for (const found of run.references) {
    const word = facts.endOffsets.includes(found.offset) && asEnd(context, found) || found;
    if (word.kind !== "dangling" && word.segment.isGraphPool) {
      plan.lifetimeOmission ??= "graph-pool";
    } else if (word.kind === "unbounded" && isWhole(word)) plan.lifetimeOmission ??= "shared-pool";
    const isUnused = isPresumedUnused(word, facts) && isAmbiguous(run, word);
    const segment = settings.unit === "segments" && word.kind !== "dangling"
      ? word.segment
      : undefined;
    if ((word.kind === "dangling" || isUnused) && leftFor(word) === undefined) {
      plan.invalidated.push(word);
    } else if (word.kind === "dangling") keep(word.around, plan.lifetimeOmission = leftFor(word));
    else if (isHostMemory(word.segment) && !canGuardOnHost(context, word.segment)) {
      keep(word.segment, isWhole(word) ? "host-memory" : undefined);
    } else if (word.kind === "unbounded" && !segment) {
      const reason = word.segment.isGraphPool ? "graph-pool" : "shared-pool";
      keep(word.around, isWhole(word) ? reason : undefined);
    } else {
      const block = segment ?? (word as Reference & { kind: "block" }).block;
      const words = groups.get(block);
      if (words) words.push(word);
      else groups.set(block, [word]);
    }
  }

  for (const [block, words] of [...groups].sort(([a], [b]) => a.bytes - b.bytes)) {
    const [range] = context.locate(block);
    const reason = settings.unit === "none"
      ? "not-selected"
      : block.bytes < settings.minBytes
      ? "under-min-bytes"
      : settings.maxBytes > 0 && block.bytes > settings.maxBytes
      ? "over-max-bytes"
      : range?.bytes !== block.bytes
      ? "unmapped-block"
      : words.map(leftFor).find((it) => it !== undefined);
    if (reason !== undefined) keep(block, reason);
    else plan.units.push({ block, range, words });
  }
  plan.slotBytes = slotBytesOf(context, plan);
  // With slack, the two layouts' results are compared, so both must be there.
  if (plan.slotBytes > plan.poolBytes && !hasSlack(plan, settings.sides)) {
    plan.copiesInSlot = 1;
    plan.slotBytes = slotBytesOf(context, plan);
  }
  plan.isOverBudget = plan.slotBytes > budgetBytes;
  return plan;
}

/** Pageable memory has no known bounds, and one buffer may be registered in several parts. */
function canGuardOnHost(context: TrialContext, segment: Segment): boolean {
  const hasNeighbour = context.segmentAt(segment.address - 1) ?? context.segmentAt(endOf(segment));
  const hasBounds = segment.kind === "pinned" || segment.kind === "registered" && !hasNeighbour;
  return hasBounds && context.locate(segment)[0]?.bytes === segment.bytes;
}

/** A copy with its slack lies against each end of a slot, at the same time or in turn. */
function roomFor(unit: GuardedBlock, plan: GuardPlan): number {
  const one = slackAt("before", unit, plan) + unit.range.bytes + slackAt("after", unit, plan);
  return one + (plan.copiesInSlot === 2 ? one : NEIGHBOUR_BYTES);
}

function slotBytesOf({ slots }: TrialContext, plan: GuardPlan): number {
  return plan.units.reduce((sum, unit) => sum + slots.sizeFor(roomFor(unit, plan)), 0);
}

/** Where a unit's two copies are, by the side on which each touches unmapped memory. */
export interface Placement {
  unit: GuardedBlock;
  slot: Slot;
  /** The part of the unit's range that the copies lack. */
  missing: ReplayRange | undefined;
  at: Record<Side, ReplayAddress>;
  /** What alignment leaves between each copy and the unmapped memory. */
  slack: Record<Side, number>;
}

export function place(context: TrialContext, plan: GuardPlan, unit: GuardedBlock): Placement {
  const slot = context.slots.take(roomFor(unit, plan), plan.poolBytes);
  return placeIn(slot, plan, unit, unit.range);
}

export function placeIn(
  slot: Slot,
  plan: GuardPlan,
  unit: GuardedBlock,
  missing?: ReplayRange,
): Placement {
  const before = slackAt("before", unit, plan);
  const after = slackAt("after", unit, plan);
  return {
    unit,
    slot,
    missing,
    at: { before: slot.address + before, after: endOf(slot) - after - unit.range.bytes },
    slack: { before, after },
  };
}

/** Whether no kernel can tell from the alignment that the range has moved to either end of a slot. */
export function isFullyAligned({ address, bytes }: ReplayRange): boolean {
  return ((address | bytes) & FULL_ALIGNMENT - 1) === 0;
}

export function hasSlack(plan: GuardPlan, sides: Side[]): boolean {
  return plan.units.some((unit) => sides.some((side) => slackAt(side, unit, plan) > 0));
}

/** Alignments are powers of two that divide a page, so an address's low half decides. */
export function slackAt(side: Side, { range }: GuardedBlock, { alignment }: GuardPlan): number {
  return (side === "before" ? range.address : -endOf(range)) & alignment - 1;
}

/** By length. Making a buffer takes as long as a launch does. */
const patchBuffers = new Map<number, Uint8Array>();

/** The run's arguments, with some words moved and some invalidated. The next call overwrites them. */
export function patched(
  run: KernelRun,
  moves: { words: Reference[]; from: Range; to: ReplayAddress }[],
  invalidated: Reference[],
): Uint8Array {
  const { length } = run.parameters;
  if (!patchBuffers.has(length)) patchBuffers.set(length, new Uint8Array(length));
  const parameters = patchBuffers.get(length)!;
  parameters.set(run.parameters);
  for (const { words, from, to } of moves) {
    for (const { offset, value } of words) writeWord(parameters, offset, to + value - from.address);
  }
  for (const { offset } of invalidated) parameters[offset + 5] ^= INVALID_BIT;
  return parameters;
}
