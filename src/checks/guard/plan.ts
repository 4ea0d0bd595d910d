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
import { type KernelRun, roundDown, type Slot, type Workbench } from "../../replay/mod.ts";
import type { Lessons } from "../ledger.ts";
import type { CheckOptions } from "../options.ts";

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
const HOST_KINDS = new Set(["pinned", "registered", "exposed"]);

/** A block, or a segment, that is copied to a slot. */
export interface Unit {
  block: Block;
  /** At replay's address. */
  range: Range;
  words: Reference[];
}

export interface GuardPlan {
  units: Unit[];
  /** What the launch can write in place, at replay's addresses. */
  kept: Range[];
  /** Words that the kernel should not follow. They are made to point at nothing. */
  poisoned: Reference[];
  /** Why some blocks are not guarded. */
  omissions: string[];
  alignment: number;
  budgetBytes: number;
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
    kept: bench.globalsOf(run),
    poisoned: [],
    omissions: [],
    alignment,
    budgetBytes,
    canaries: CANARY_PAIRS[turn % CANARY_PAIRS.length],
  };
  const leftFor = ({ offset }: Reference): string | undefined =>
    lessons.leftAlone[offset] ?? lessons.leftAlone[`${offset}@${run.event.stack}`];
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
    const isDead = isDoubtful(run, word) &&
      (lessons.doubtfulWords === "dead" || lessons.deadOffsets.includes(word.offset));
    const segment = checks.guard === "segments" && word.kind !== "stray" ? word.segment : undefined;
    if ((word.kind === "stray" || isDead) && leftFor(word) === undefined) plan.poisoned.push(word);
    else if (word.kind === "stray") keep(word.around, checks.strict ? leftFor(word) : undefined);
    else if (HOST_KINDS.has(word.segment.kind)) keep(word.segment);
    else if (word.kind === "unbounded" && !segment) {
      // Inside a struct it is most likely stale bytes.
      const { isWhole } = argumentAt(run.kernel, word.offset)!;
      keep(
        word.around,
        isWhole && checks.guard !== "none" ? "in a graph's pool, with no known bounds" : undefined,
      );
    } else {
      const block = segment ?? (word as Reference & { kind: "block" }).block;
      groups.set(block, [...groups.get(block) ?? [], word]);
    }
  }

  // Small blocks first, so that one large block does not use up the budget.
  let slotBytes = 0;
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
      : slotBytes + needed > budgetBytes
      ? "over the guard's budget"
      : words.map(leftFor).find((it) => it !== undefined);
    if (reason !== undefined) keep(block, checks.guard === "none" ? undefined : reason);
    else {
      plan.units.push({ block, range, words });
      slotBytes += needed;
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
  at: Record<Side, number>;
  /** What alignment leaves between each copy and the unmapped memory. */
  slack: Record<Side, number>;
}

export function place(bench: Workbench, plan: GuardPlan, unit: Unit): Placement {
  const { address, bytes } = unit.range;
  const slot: Slot = bench.slots.take(roomFor(unit.range, plan.alignment), plan.budgetBytes);
  const offset = address % plan.alignment;
  const after = roundDown(endOf(slot) - bytes - offset, plan.alignment) + offset;
  return {
    unit,
    at: { before: slot.address + offset, after },
    slack: { before: offset, after: endOf(slot) - after - bytes },
  };
}

/** The run's arguments, with some words moved and some poisoned. */
export function patched(
  run: KernelRun,
  moves: { words: Reference[]; from: Range; to: number }[],
  poisoned: Reference[],
): Uint8Array {
  const parameters = run.parameters.slice();
  for (const { words, from, to } of moves) {
    for (const { offset, value } of words) writeWord(parameters, offset, to + value - from.address);
  }
  for (const { offset } of poisoned) parameters[offset + 5] ^= POISON_BIT;
  return parameters;
}
