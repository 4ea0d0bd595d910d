/** Decides what to do with each pointer among a launch's arguments. */
import {
  argumentAt,
  type Block,
  endOf,
  type Reference,
  type Side,
  writeWord,
} from "../../model/mod.ts";
import type { Range } from "../../regions/mod.ts";
import type { KernelRun, Slot, Workbench } from "../../replay/mod.ts";
import { isHostMemory } from "../host_memory.ts";
import type { Lessons } from "../ledger.ts";
import type { CheckOptions } from "../options.ts";

/** What the driver promises for an allocation. */
export const FULL_ALIGNMENT = 256;
/** Flipped in a word's sixth byte, it points at nothing, and any small field below it is unharmed. */
const POISON_BIT = 0x40;
/**
 * Large and finite as floats, so that a read that is multiplied by zero changes nothing. A maximum
 * shows the positive one, a minimum the negative one, and a test for zero either.
 */
export const CANARY_PAIRS: Record<Side, number>[] = [{ after: 0x5a, before: 0 }, {
  after: 0xc3,
  before: 0,
}];

/** A block, or a segment, that is copied to a slot. */
export interface Unit {
  block: Block;
  /** At replay's address. */
  range: Range;
  words: Reference[];
}

export interface GuardPlan {
  units: Unit[];
  /** Its module's variables, at replay's addresses. */
  variables: Range[];
  /** What else the launch can write in place. */
  kept: Range[];
  /** Words that the kernel should not follow. They are made to point at nothing. */
  poisoned: Reference[];
  /** Why some blocks are not guarded. */
  omissions: string[];
  alignment: number;
  budgetBytes: number;
  /** What the units' slots take of it. */
  slotBytes: number;
  /** What the slack holds in each layout. */
  canaries: Record<Side, number>;
}

export function isDoubtful(run: KernelRun, word: Reference): boolean {
  return word.kind === "block" && word.value !== word.block.address &&
    !argumentAt(run.kernel, word.offset)!.isWhole;
}

/** The word as a reference to the block that ends where it points, if one does. */
function asEnd(bench: Workbench, { offset, value }: Reference): Reference | undefined {
  const [block, segment] = [bench.blockAt(value - 1), bench.segmentAt(value - 1)];
  return block && segment && endOf(block) === value
    ? { kind: "block", offset, value, block, segment }
    : undefined;
}

export function planGuard(
  bench: Workbench,
  run: KernelRun,
  checks: CheckOptions,
  lessons: Lessons,
  turn: number,
): GuardPlan {
  const alignment = checks.exactAlign ? bench.pageBytes : lessons.alignment;
  const budgetBytes = checks.budgetBytes ?? bench.freeBytes / 2;
  const plan: GuardPlan = {
    units: [],
    variables: bench.variables.of(run),
    kept: [...run.globals],
    poisoned: [],
    omissions: [],
    alignment,
    budgetBytes,
    slotBytes: 0,
    canaries: CANARY_PAIRS[turn % CANARY_PAIRS.length],
  };
  const leavesAny = Object.keys(lessons.leftAlone).length > 0;
  const leftFor = ({ offset }: Reference): string | undefined =>
    leavesAny
      ? lessons.leftAlone[offset] ?? lessons.leftAlone[`${offset}@${run.event.stack}`]
      : undefined;
  const keep = (range: Range, reason?: string): void => {
    plan.kept.push(
      ...bench.locate(range).filter((part) =>
        !plan.kept.some((it) => it.address === part.address && it.bytes >= part.bytes)
      ),
    );
    if (reason) plan.omissions.push(reason);
  };

  const groups = new Map<Block, Reference[]>();
  for (const found of run.references) {
    const word = lessons.endOffsets.includes(found.offset) && asEnd(bench, found) || found;
    const isDead =
      (lessons.doubtfulWords === "dead" || lessons.deadOffsets.includes(word.offset)) &&
      isDoubtful(run, word);
    const segment = checks.guard === "segments" && word.kind !== "stray" ? word.segment : undefined;
    if ((word.kind === "stray" || isDead) && leftFor(word) === undefined) plan.poisoned.push(word);
    else if (word.kind === "stray") keep(word.around, checks.strict ? leftFor(word) : undefined);
    else if (isHostMemory(word.segment)) keep(word.segment);
    else if (word.kind === "unbounded" && !segment) {
      // Inside a struct it is most likely stale bytes.
      const { isWhole } = argumentAt(run.kernel, word.offset)!;
      keep(
        word.around,
        isWhole && checks.guard !== "none" ? "in a graph's pool, with no known bounds" : undefined,
      );
    } else {
      const block = segment ?? (word as Reference & { kind: "block" }).block;
      const words = groups.get(block);
      if (words) words.push(word);
      else groups.set(block, [word]);
    }
  }

  // Small blocks first, so that one large block does not use up the budget.
  for (const [block, words] of [...groups].sort(([a], [b]) => a.bytes - b.bytes)) {
    const [range] = bench.locate(block);
    const needed = bench.slots.sizeFor(roomFor(block, alignment));
    const reason = checks.guard === "none"
      ? "not asked for"
      : block.bytes < checks.minBytes
      ? "under --guard-min-bytes"
      : checks.maxBytes > 0 && block.bytes > checks.maxBytes
      ? "over --guard-max-bytes"
      : range?.bytes !== block.bytes
      ? "declared outside mapped memory"
      : plan.slotBytes + needed > budgetBytes
      ? "over the guard's budget"
      : words.map(leftFor).find((it) => it !== undefined);
    if (reason !== undefined) keep(block, checks.guard === "none" ? undefined : reason);
    else {
      plan.units.push({ block, range, words });
      plan.slotBytes += needed;
    }
  }
  return plan;
}

/** A slot holds two copies: one against its start, and one against its end. */
function roomFor({ bytes }: Range, alignment: number): number {
  return 2 * (bytes + 2 * alignment);
}

/** Where a unit's two copies are, by the side on which each touches unmapped memory. */
export interface Placement {
  unit: Unit;
  slot: Slot;
  /** The part of the unit's range that the copies lack. */
  missing: Range | undefined;
  at: Record<Side, number>;
  /** What alignment leaves between each copy and the unmapped memory. */
  slack: Record<Side, number>;
}

export function place(bench: Workbench, plan: GuardPlan, unit: Unit): Placement {
  const slot = bench.slots.take(roomFor(unit.range, plan.alignment), plan.budgetBytes);
  return placeIn(slot, plan, unit, unit.range);
}

export function placeIn(slot: Slot, plan: GuardPlan, unit: Unit, missing?: Range): Placement {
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
export function isFullyAligned({ address, bytes }: Range): boolean {
  return ((address | bytes) & FULL_ALIGNMENT - 1) === 0;
}

export function hasSlack(plan: GuardPlan, sides: Side[]): boolean {
  return plan.units.some((unit) => sides.some((side) => slackAt(side, unit, plan) > 0));
}

/** Alignments are powers of two that divide a page, so an address's low half decides. */
function slackAt(side: Side, { range }: Unit, { alignment }: GuardPlan): number {
  return (side === "before" ? range.address : -endOf(range)) & alignment - 1;
}

/** By length. Making a buffer takes as long as a launch does. */
const patchBuffers = new Map<number, Uint8Array>();

/** The run's arguments, with some words moved and some poisoned. The next call overwrites them. */
export function patched(
  run: KernelRun,
  moves: { words: Reference[]; from: Range; to: number }[],
  poisoned: Reference[],
): Uint8Array {
  const { length } = run.parameters;
  if (!patchBuffers.has(length)) patchBuffers.set(length, new Uint8Array(length));
  const parameters = patchBuffers.get(length)!;
  parameters.set(run.parameters);
  for (const { words, from, to } of moves) {
    for (const { offset, value } of words) writeWord(parameters, offset, to + value - from.address);
  }
  for (const { offset } of poisoned) parameters[offset + 5] ^= POISON_BIT;
  return parameters;
}
